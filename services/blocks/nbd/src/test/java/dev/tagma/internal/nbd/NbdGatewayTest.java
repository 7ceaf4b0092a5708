package dev.tagma.internal.nbd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.blocks.VolumeCatalogue;
import dev.tagma.internal.blocks.client.BlockFailure;
import dev.tagma.internal.blocks.session.VolumeAccess;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.IpNetwork;
import dev.tagma.internal.testing.ByteMutations;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests of the NBD gateway over real sockets, with an array in place of the block store. */
class NbdGatewayTest {
  private static final int SIZE = 64 << 20;
  private static final int MAX = NbdTransmission.MAX_PAYLOAD_BYTES;

  private final ArrayExports exports = new ArrayExports();
  private GatewayListener gateway;

  /**
   * Fake exports that serve one array under two volume names. They can fail commands, or hold their
   * completions back until the test runs them.
   */
  static final class ArrayExports implements VolumeAccess {
    final byte[] bytes = new byte[4096];
    final BlockingQueue<Runnable> heldCompletions = new LinkedBlockingQueue<>();
    volatile boolean holdsCompletions;
    volatile boolean readOnly;
    volatile boolean fails;

    @Override
    public VolumeCatalogue catalogue() {
      return new VolumeCatalogue(new TreeMap<>(Map.of("disk", (long) SIZE, "small", 512L)), 65536);
    }

    @Override
    public boolean isReadOnly() {
      return readOnly;
    }

    @Override
    public void read(
        String volume, long offset, byte[] into, Runnable then, Consumer<BlockFailure> otherwise) {
      System.arraycopy(
          bytes, (int) offset, into, 0, Math.min(into.length, bytes.length - (int) offset));
      end(then, otherwise);
    }

    @Override
    public void write(
        String volume, long offset, byte[] from, Runnable then, Consumer<BlockFailure> otherwise) {
      System.arraycopy(from, 0, bytes, (int) offset, from.length);
      end(then, otherwise);
    }

    @Override
    public void zero(
        String volume, long offset, long length, Runnable then, Consumer<BlockFailure> otherwise) {
      write(volume, offset, new byte[(int) length], then, otherwise);
    }

    private void end(Runnable then, Consumer<BlockFailure> otherwise) {
      if (fails) {
        otherwise.accept(new BlockFailure("no quorum", false));
      } else if (holdsCompletions) {
        heldCompletions.add(then);
      } else {
        then.run();
      }
    }
  }

  @BeforeEach
  void start() throws IOException {
    gateway = NbdGateway.start(
        exports,
        AccessPolicy.network(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
            IpNetwork.parse("127.0.0.1")),
        4L * MAX);
  }

  @AfterEach
  void stop() {
    gateway.close();
  }

  @Test
  void corruptedConnectionsEndWithoutHarmingOtherClients() throws IOException {
    ByteBuffer real = ByteBuffer.allocate(256).putInt(3);
    real.putLong(RawNbdClient.IHAVEOPT).putInt(3).putInt(0);
    real.putLong(RawNbdClient.IHAVEOPT).putInt(7).putInt(11).put(encodeName("small", 2));
    for (int type :
        List.of(RawNbdClient.READ, RawNbdClient.TRIM, RawNbdClient.FLUSH, RawNbdClient.WRITE)) {
      real.putInt(0x25609513)
          .putInt(type)
          .putLong(42)
          .putLong(8)
          .putInt(type == RawNbdClient.FLUSH ? 0 : 4);
    }
    assertThat(ByteMutations.sendMutatedCopies(
            gateway.port(), Arrays.copyOf(real.array(), real.position() + 4), 1_000))
        .isGreaterThan(100);
    try (RawNbdClient client = RawNbdClient.open(gateway.port())) {
      assertThat(client.call(0, RawNbdClient.FLUSH, 0, 0)).isZero();
    }
  }

  @Test
  void optionsListAndDescribeTheVolumesAndInvalidOnesGetErrors() throws IOException {
    try (RawNbdClient client = new RawNbdClient(gateway.port(), 3)) {
      client.option(8, new byte[5]);
      assertThat(client.optionReply(8).type()).isEqualTo(0x80000001);
      client.option(3, new byte[0]);
      for (String name : List.of("disk", "small")) {
        assertThat(client.optionReply(3).data()).isEqualTo(ByteBuffer.wrap(encodeName(name, 0)));
      }
      assertThat(client.optionReply(3).type()).isEqualTo(1);
      for (byte[] wrong :
          List.of(new byte[0], encodeName("disk", 0), encodeName("disk", 3), new byte[] {
            -1, -1, -1, -1, 0, 0
          })) {
        client.option(7, wrong);
        assertThat(client.optionReply(7).type()).isEqualTo(0x80000003);
      }
      client.option(6, encodeName("none\n", 2));
      RawNbdClient.OptionReply unknown = client.optionReply(6);
      assertThat(unknown.type()).isEqualTo(0x80000006);
      assertThat(new String(unknown.data().array(), UTF_8))
          .isEqualTo("there is no volume 'none\\x0a'; there are: disk, small");

      client.option(7, encodeName("SMALL", 2));
      assertThat(client.optionReply(7).data().getLong(2)).isEqualTo(512);
      assertThat(client.optionReply(7).data().getInt(6)).isEqualTo(65536);
      assertThat(client.optionReply(7).type()).isEqualTo(1);
      assertThat(client.call(0, RawNbdClient.READ, 0, 513)).isEqualTo(22);
    }
  }

  @Test
  void anOldClientGetsItsPaddingAndTheFirstVolume() throws IOException {
    try (RawNbdClient client = new RawNbdClient(gateway.port(), 0)) {
      client.option(1, new byte[0]);
      assertThat(client.in.readLong()).isEqualTo(SIZE);
      assertThat(client.in.readUnsignedShort()).isEqualTo(0b1_0110_1101);
      assertThat(client.in.readNBytes(124)).containsOnly(0);
      assertThat(client.call(0, RawNbdClient.FLUSH, 0, 0)).isZero();
    }
  }

  @Test
  void eachInvalidCommandGetsItsErrorAndTheConnectionStaysOpen() throws IOException {
    try (RawNbdClient client = RawNbdClient.open(gateway.port())) {
      assertThat(client.call(1, RawNbdClient.WRITE, 3, 4, new byte[] {1, 2, 3, 4}))
          .isZero();
      assertThat(client.call(0, RawNbdClient.TRIM, 4, 1)).isZero();
      assertThat(client.call(2, RawNbdClient.WRITE_ZEROES, 6, 1)).isZero();
      assertThat(List.of(
              client.call(0, RawNbdClient.WRITE, SIZE - 1, 2, new byte[2]),
              client.call(0, RawNbdClient.WRITE_ZEROES, -1, 2)))
          .containsOnly(28);
      assertThat(List.of(
              client.call(0, RawNbdClient.READ, Long.MAX_VALUE, 2),
              client.call(0, RawNbdClient.READ, 0, MAX + 1),
              client.call(0, RawNbdClient.TRIM, 0, -1),
              client.call(4, RawNbdClient.WRITE, 0, 1, new byte[1]),
              client.call(0, 99, 0, 0)))
          .containsOnly(22);
      exports.readOnly = true;
      assertThat(client.call(0, RawNbdClient.WRITE, 3, 1, new byte[1])).isEqualTo(1);
      exports.fails = true;
      assertThat(client.call(0, RawNbdClient.READ, 0, 8)).isEqualTo(5);
      exports.fails = false;
      assertThat(client.call(0, RawNbdClient.READ, 0, 8)).isZero();
      assertThat(client.in.readNBytes(8)).containsExactly(0, 0, 0, 1, 0, 3, 0, 0);
    }
  }

  @Test
  void aClientThatBreaksTheFramingIsDisconnected() throws IOException {
    try (RawNbdClient flags = new RawNbdClient(gateway.port(), 4);
        RawNbdClient unknown = new RawNbdClient(gateway.port(), 3);
        RawNbdClient huge = RawNbdClient.open(gateway.port());
        RawNbdClient magic = RawNbdClient.open(gateway.port())) {
      unknown.option(1, "none".getBytes(UTF_8));
      huge.command(0, RawNbdClient.WRITE, 0, MAX + 1);
      magic.option(1, new byte[12]);
      assertThat(List.of(flags, unknown, huge, magic)).allMatch(RawNbdClient::isClosedByGateway);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void commandsOutstandingAtADisconnectAreStillAnswered(boolean sendsDisconnect) throws Exception {
    exports.holdsCompletions = true;
    try (RawNbdClient client = RawNbdClient.open(gateway.port())) {
      client.command(0, RawNbdClient.WRITE, 0, 1, new byte[1]);
      if (sendsDisconnect) {
        client.command(0, RawNbdClient.DISC, 0, 0);
      }
      client.socket.shutdownOutput();
      exports.heldCompletions.take().run();
      assertThat(client.reply()).isZero();
      assertThat(client.isClosedByGateway()).isTrue();
    }
  }

  @Test
  void aConnectionsPendingCommandsAreLimited() throws Exception {
    exports.holdsCompletions = true;
    try (RawNbdClient client = RawNbdClient.open(gateway.port())) {
      for (int i = 0; i < NbdTransmission.MAX_PENDING + 10; i++) {
        client.command(0, RawNbdClient.TRIM, 0, 1);
      }
      assertThat(takeHeld(NbdTransmission.MAX_PENDING)).allSatisfy(Runnable::run);
      assertThat(takeHeld(10)).hasSize(10);
    }
  }

  @Test
  @Tag("long")
  void aLargeReadWaitsForMemoryThatAnotherConnectionHolds() throws Exception {
    exports.holdsCompletions = true;
    try (RawNbdClient first = RawNbdClient.open(gateway.port());
        RawNbdClient second = RawNbdClient.open(gateway.port())) {
      first.command(0, RawNbdClient.READ, 0, MAX);
      Runnable firstRead = exports.heldCompletions.take();
      second.command(0, RawNbdClient.READ, 0, MAX);
      takeHeld(0);
      firstRead.run();
      exports.heldCompletions.take().run();
      assertThat(second.reply()).isZero();
    }
  }

  @Test
  void aSmallHeapLowersTheAdvertisedPayloadLimit() {
    assertThat(NbdTransmission.maxPayloadBytes(92L << 20)).isEqualTo(32 << 20);
    assertThat(NbdTransmission.maxPayloadBytes(61L << 20)).isEqualTo(4 << 20);
  }

  @Test
  void theLargestReadSucceedsThoughItIsLargerThanTheSharedMemory() throws IOException {
    gateway.close();
    gateway = NbdGateway.start(
        exports,
        AccessPolicy.network(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
            IpNetwork.parse("127.0.0.1")),
        MAX / 2);
    try (RawNbdClient client = RawNbdClient.open(gateway.port())) {
      assertThat(client.call(0, RawNbdClient.READ, 0, MAX)).isZero();
      assertThat(client.in.readNBytes(MAX).length).isEqualTo(MAX);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {RawNbdClient.READ, RawNbdClient.WRITE})
  @Tag("long")
  void aClientThatStallsInALargeCommandIsClosedWhenAnotherNeedsTheMemory(int type)
      throws Exception {
    try (RawNbdClient stalled = RawNbdClient.open(gateway.port());
        RawNbdClient other = RawNbdClient.open(gateway.port())) {
      stalled.command(0, type, 0, MAX);
      assertThat(other.call(0, RawNbdClient.WRITE, 0, 1, new byte[1])).isZero();
      assertThat(other.call(0, RawNbdClient.READ, 0, MAX)).isZero();
      assertThat(other.in.readNBytes(MAX).length).isEqualTo(MAX);
      assertThat(stalled.in.readAllBytes().length).isLessThan(MAX);
    }
  }

  @Test
  void aDisconnectedClientsCommandKeepsItsMemoryUntilTheStoreIsDone() throws Exception {
    exports.holdsCompletions = true;
    try (RawNbdClient gone = RawNbdClient.open(gateway.port());
        RawNbdClient other = RawNbdClient.open(gateway.port())) {
      gone.command(0, RawNbdClient.READ, 0, MAX);
      Runnable first = exports.heldCompletions.take();

      gone.socket.setSoLinger(true, 0);
      gone.socket.close();
      other.command(0, RawNbdClient.READ, 0, MAX);
      takeHeld(0);
      first.run();
      exports.heldCompletions.take().run();
      assertThat(other.reply()).isZero();
    }
  }

  /**
   * Waits for {@code count} commands to reach the exports, checks that the gateway has passed on no
   * more, and returns their completions.
   */
  private List<Runnable> takeHeld(int count) throws Exception {
    List<Runnable> taken = new ArrayList<>();
    while (taken.size() < count) {
      taken.add(exports.heldCompletions.take());
    }
    // The gateway has one thread. So once a new client has finished negotiating, the gateway has
    // read everything that was sent earlier.
    RawNbdClient.open(gateway.port()).close();
    assertThat(exports.heldCompletions).isEmpty();
    return taken;
  }

  /** Returns an export name with its length in front, and the given number of zero bytes behind. */
  private static byte[] encodeName(String name, int zeros) {
    return ByteBuffer.allocate(4 + name.length() + zeros)
        .putInt(name.length())
        .put(name.getBytes(UTF_8))
        .array();
  }
}

package dev.tagma.internal.nbd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.blocks.Catalogue;
import dev.tagma.internal.blocks.client.Failure;
import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Network;
import dev.tagma.internal.testing.Damage;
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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NbdGatewayTest {
  private static final int SIZE = 64 << 20;
  private static final int MAX = Transmission.MAX_PAYLOAD_BYTES;

  private final ArrayExports exports = new ArrayExports();
  private Listener gateway;

  /** Serves one array, under two names. */
  private static final class ArrayExports implements Exports {
    final byte[] bytes = new byte[4096];
    final BlockingQueue<Runnable> held = new LinkedBlockingQueue<>();
    volatile boolean holds;
    volatile boolean readOnly;
    volatile boolean fails;

    @Override
    public Catalogue catalogue() {
      return new Catalogue(new TreeMap<>(Map.of("disk", (long) SIZE, "small", 512L)), 65536);
    }

    @Override
    public boolean isReadOnly() {
      return readOnly;
    }

    @Override
    public void read(
        String volume, long offset, byte[] into, Runnable then, Consumer<Failure> otherwise) {
      System.arraycopy(
          bytes, (int) offset, into, 0, Math.min(into.length, bytes.length - (int) offset));
      end(then, otherwise);
    }

    @Override
    public void write(
        String volume, long offset, byte[] from, Runnable then, Consumer<Failure> otherwise) {
      System.arraycopy(from, 0, bytes, (int) offset, from.length);
      end(then, otherwise);
    }

    @Override
    public void zero(
        String volume, long offset, long length, Runnable then, Consumer<Failure> otherwise) {
      write(volume, offset, new byte[(int) length], then, otherwise);
    }

    private void end(Runnable then, Consumer<Failure> otherwise) {
      if (fails) {
        otherwise.accept(new Failure("no quorum", false));
      } else if (holds) {
        held.add(then);
      } else {
        then.run();
      }
    }
  }

  @BeforeEach
  void start() throws IOException {
    gateway = NbdGateway.start(
        exports,
        Access.network(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), Network.parse("127.0.0.1")),
        4L * MAX);
  }

  @AfterEach
  void stop() {
    gateway.close();
  }

  @Test
  void everyGarbledConversationEndsAndHarmsNoOther() throws IOException {
    ByteBuffer real = ByteBuffer.allocate(256).putInt(3);
    real.putLong(RawNbd.IHAVEOPT).putInt(3).putInt(0);
    real.putLong(RawNbd.IHAVEOPT).putInt(7).putInt(11).put(named("small", 2));
    for (int type : List.of(RawNbd.READ, RawNbd.TRIM, RawNbd.FLUSH, RawNbd.WRITE)) {
      real.putInt(0x25609513)
          .putInt(type)
          .putLong(42)
          .putLong(8)
          .putInt(type == RawNbd.FLUSH ? 0 : 4);
    }
    assertThat(Damage.converse(
            gateway.port(), Arrays.copyOf(real.array(), real.position() + 4), 1_000))
        .isGreaterThan(100);
    try (RawNbd client = RawNbd.open(gateway.port())) {
      assertThat(client.call(0, RawNbd.FLUSH, 0, 0)).isZero();
    }
  }

  @Test
  void optionsListAndDescribeTheVolumesAndSurviveMistakes() throws IOException {
    try (RawNbd client = new RawNbd(gateway.port(), 3)) {
      client.option(8, new byte[5]);
      assertThat(client.optionReply(8).type()).isEqualTo(0x80000001);
      client.option(3, new byte[0]);
      for (String name : List.of("disk", "small")) {
        assertThat(client.optionReply(3).data()).isEqualTo(ByteBuffer.wrap(named(name, 0)));
      }
      assertThat(client.optionReply(3).type()).isEqualTo(1);
      for (byte[] wrong : List.of(
          new byte[0], named("disk", 0), named("disk", 3), new byte[] {-1, -1, -1, -1, 0, 0})) {
        client.option(7, wrong);
        assertThat(client.optionReply(7).type()).isEqualTo(0x80000003);
      }
      client.option(6, named("none\n", 2));
      RawNbd.OptionReply unknown = client.optionReply(6);
      assertThat(unknown.type()).isEqualTo(0x80000006);
      assertThat(new String(unknown.data().array(), UTF_8))
          .isEqualTo("there is no volume 'none\\x0a'; there are: disk, small");

      client.option(7, named("SMALL", 2));
      assertThat(client.optionReply(7).data().getLong(2)).isEqualTo(512);
      assertThat(client.optionReply(7).data().getInt(6)).isEqualTo(65536);
      assertThat(client.optionReply(7).type()).isEqualTo(1);
      assertThat(client.call(0, RawNbd.READ, 0, 513)).isEqualTo(22);
    }
  }

  @Test
  void anOldClientGetsItsPaddingAndTheFirstVolume() throws IOException {
    try (RawNbd client = new RawNbd(gateway.port(), 0)) {
      client.option(1, new byte[0]);
      assertThat(client.in.readLong()).isEqualTo(SIZE);
      assertThat(client.in.readUnsignedShort()).isEqualTo(0b1_0110_1101);
      assertThat(client.in.readNBytes(124)).containsOnly(0);
      assertThat(client.call(0, RawNbd.FLUSH, 0, 0)).isZero();
    }
  }

  @Test
  void eachWrongCommandGetsItsErrorAndTheConnectionGoesOn() throws IOException {
    try (RawNbd client = RawNbd.open(gateway.port())) {
      assertThat(client.call(1, RawNbd.WRITE, 3, 4, new byte[] {1, 2, 3, 4})).isZero();
      assertThat(client.call(0, RawNbd.TRIM, 4, 1)).isZero();
      assertThat(client.call(2, RawNbd.WRITE_ZEROES, 6, 1)).isZero();
      assertThat(List.of(
              client.call(0, RawNbd.WRITE, SIZE - 1, 2, new byte[2]),
              client.call(0, RawNbd.WRITE_ZEROES, -1, 2)))
          .containsOnly(28);
      assertThat(List.of(
              client.call(0, RawNbd.READ, Long.MAX_VALUE, 2),
              client.call(0, RawNbd.READ, 0, MAX + 1),
              client.call(0, RawNbd.TRIM, 0, -1),
              client.call(4, RawNbd.WRITE, 0, 1, new byte[1]),
              client.call(0, 99, 0, 0)))
          .containsOnly(22);
      exports.readOnly = true;
      assertThat(client.call(0, RawNbd.WRITE, 3, 1, new byte[1])).isEqualTo(1);
      exports.fails = true;
      assertThat(client.call(0, RawNbd.READ, 0, 8)).isEqualTo(5);
      exports.fails = false;
      assertThat(client.call(0, RawNbd.READ, 0, 8)).isZero();
      assertThat(client.in.readNBytes(8)).containsExactly(0, 0, 0, 1, 0, 3, 0, 0);
    }
  }

  @Test
  void aClientThatBreaksTheFramingIsHungUpOn() throws IOException {
    try (RawNbd flags = new RawNbd(gateway.port(), 4);
        RawNbd unknown = new RawNbd(gateway.port(), 3);
        RawNbd huge = RawNbd.open(gateway.port());
        RawNbd magic = RawNbd.open(gateway.port())) {
      unknown.option(1, "none".getBytes(UTF_8));
      huge.command(0, RawNbd.WRITE, 0, MAX + 1);
      magic.option(1, new byte[12]);
      assertThat(List.of(flags, unknown, huge, magic)).allMatch(RawNbd::isHungUpOn);
    }
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void whatIsOutstandingAtADisconnectIsStillAnswered(boolean polite) throws Exception {
    exports.holds = true;
    try (RawNbd client = RawNbd.open(gateway.port())) {
      client.command(0, RawNbd.WRITE, 0, 1, new byte[1]);
      if (polite) {
        client.command(0, RawNbd.DISC, 0, 0);
      }
      client.socket.shutdownOutput();
      exports.held.take().run();
      assertThat(client.reply()).isZero();
      assertThat(client.isHungUpOn()).isTrue();
    }
  }

  @Test
  void aConnectionHasOnlySoManyCommandsAtATime() throws Exception {
    exports.holds = true;
    try (RawNbd client = RawNbd.open(gateway.port())) {
      for (int i = 0; i < Transmission.MAX_PENDING + 10; i++) {
        client.command(0, RawNbd.TRIM, 0, 1);
      }
      assertThat(takeHeld(Transmission.MAX_PENDING)).allSatisfy(Runnable::run);
      assertThat(takeHeld(10)).hasSize(10);
    }
  }

  @Test
  void largeReadsOfManyConnectionsWaitTheirTurn() throws Exception {
    exports.holds = true;
    try (RawNbd first = RawNbd.open(gateway.port());
        RawNbd second = RawNbd.open(gateway.port())) {
      first.command(0, RawNbd.READ, 0, MAX);
      Runnable firstRead = exports.held.take();
      second.command(0, RawNbd.READ, 0, MAX);
      takeHeld(0);
      firstRead.run();
      exports.held.take().run();
      assertThat(second.reply()).isZero();
    }
  }

  @Test
  void aSmallHeapAdvertisesOnlyWhatFits() {
    assertThat(Transmission.maxPayloadBytes(92L << 20)).isEqualTo(32 << 20);
    assertThat(Transmission.maxPayloadBytes(61L << 20)).isEqualTo(4 << 20);
  }

  @Test
  void theLargestReadSucceedsThoughItIsLargerThanTheSharedMemory() throws IOException {
    gateway.close();
    gateway = NbdGateway.start(
        exports,
        Access.network(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), Network.parse("127.0.0.1")),
        MAX / 2);
    try (RawNbd client = RawNbd.open(gateway.port())) {
      assertThat(client.call(0, RawNbd.READ, 0, MAX)).isZero();
      assertThat(client.in.readNBytes(MAX).length).isEqualTo(MAX);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {RawNbd.READ, RawNbd.WRITE})
  void aClientThatStallsInALargeCommandMakesWayForAnother(int type) throws Exception {
    try (RawNbd stalled = RawNbd.open(gateway.port());
        RawNbd other = RawNbd.open(gateway.port())) {
      stalled.command(0, type, 0, MAX);
      assertThat(other.call(0, RawNbd.WRITE, 0, 1, new byte[1])).isZero();
      assertThat(other.call(0, RawNbd.READ, 0, MAX)).isZero();
      assertThat(other.in.readNBytes(MAX).length).isEqualTo(MAX);
      assertThat(stalled.in.readAllBytes().length).isLessThan(MAX);
    }
  }

  @Test
  void theCommandOfAClientThatHasGoneKeepsItsMemoryUntilTheStoreIsDone() throws Exception {
    exports.holds = true;
    try (RawNbd gone = RawNbd.open(gateway.port());
        RawNbd other = RawNbd.open(gateway.port())) {
      gone.command(0, RawNbd.READ, 0, MAX);
      Runnable first = exports.held.take();

      gone.socket.setSoLinger(true, 0);
      gone.socket.close();
      other.command(0, RawNbd.READ, 0, MAX);
      takeHeld(0);
      first.run();
      exports.held.take().run();
      assertThat(other.reply()).isZero();
    }
  }

  /** Takes so many commands, and sees that the gateway passes on no more. */
  private List<Runnable> takeHeld(int count) throws Exception {
    List<Runnable> taken = new ArrayList<>();
    while (taken.size() < count) {
      taken.add(exports.held.take());
    }
    // The one thread has read all that was sent before this client was through.
    RawNbd.open(gateway.port()).close();
    assertThat(exports.held).isEmpty();
    return taken;
  }

  private static byte[] named(String name, int zeros) {
    return ByteBuffer.allocate(4 + name.length() + zeros)
        .putInt(name.length())
        .put(name.getBytes(UTF_8))
        .array();
  }
}

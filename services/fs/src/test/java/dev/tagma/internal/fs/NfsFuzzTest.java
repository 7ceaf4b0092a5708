package dev.tagma.internal.fs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Xdr;
import dev.tagma.internal.xdr.XdrException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/**
 * Corrupts valid calls of every procedure at random, both as RPC records for the gateway and as
 * requests to the service. Neither may fail in any way except by rejecting the input.
 */
class NfsFuzzTest extends FsTestBase {
  private static final int ROUNDS = 400 * Integer.getInteger("tagma.seeds", 100);
  private static final int[] BOUNDARY_VALUES = {
    0, 1, 2, 3, 7, 17, 64, 65, 255, 256, 401, 1 << 20, Integer.MAX_VALUE, Integer.MIN_VALUE, -4, -1
  };

  private final Random random = new Random(1);
  private final List<byte[]> records = new ArrayList<>();
  private final List<Bytes> requests = new ArrayList<>();

  @BeforeEach
  void recordValidCalls() {
    NfsClient client = new NfsClient(
        record -> {
          byte[] reply = server.apply(record);
          records.add(record);
          requests.add(server.lastRequest);
          return reply;
        },
        100);
    callEveryProcedure(client);
    assertThat(requests.stream()
            .map(request -> FsRequest.decode(request).procedure())
            .distinct())
        .hasSize(NfsProcedure.values().length - 1);
  }

  @Test
  void aGarbledRecordGetsAReplyIfItIsStillAnRpcCall() {
    Set<Integer> statuses = new HashSet<>();
    for (int i = 0; i < ROUNDS; i++) {
      byte[] record = garble(records.get(random.nextInt(records.size())));
      if (isCall(record)) {
        ByteBuffer reply =
            ByteBuffer.wrap(server.apply(ByteBuffer.wrap(record).putInt(0, i).array()));
        assertThat(reply.getInt(0)).isEqualTo(i);
        statuses.add(reply.limit() >= 28 ? reply.getInt(24) : 0);
      } else {
        throwsXdrException(() -> server.apply(record));
      }
    }
    assertThat(statuses).hasSizeGreaterThan(14);
  }

  @Test
  void aGarbledRequestRunsOrThrowsXdrException() {
    int accepted = 0;
    for (int i = 0; i < ROUNDS; i++) {
      Bytes request =
          Bytes.of(garble(requests.get(random.nextInt(requests.size())).toByteArray()));
      server.tx.now.addAndGet(Duration.ofHours(1).toMillis());
      accepted += throwsXdrException(
              () -> server.run(request, FsRequest.decode(request).procedure().isCommand()))
          ? 0
          : 1;
    }
    assertThat(accepted).isBetween(ROUNDS / 10, ROUNDS - ROUNDS / 10);
  }

  /** Makes a valid call of every procedure that a client can call. */
  static void callEveryProcedure(NfsClient client) {
    Bytes root = client.mount("/");
    Bytes directory = client.mkdir(root, "d", 0755);
    Bytes file = client.create(directory, "file", 0644);
    client.write(file, 10, Bytes.utf8("some data"));
    client.read(client.lookup(directory, "file"), 0, 100);
    client.setAttributes(file, Sattr.modeAndSize(0600, 70_000));
    client.setAttributes(file, Sattr.times(5, 5));
    client.access(file, client.stat(file).mode());
    client.readLink(client.symlink(root, "link", "target"));
    client.mkfifo(root, "fifo", 0644);
    client.link(file, root, "hard");
    client.rename(root, "hard", directory, "moved");
    client.remove(directory, "moved");
    client.mkdir(root, "gone", 0755);
    client.rmdir(root, "gone");
    client.readPage(directory, 0, 4096, false);
    client.readPage(directory, 0, 4096, true);
    for (int procedure = 18; procedure <= 21; procedure++) {
      client.call(procedure, new Xdr().data(file).hyper(0).ints(0), in -> in.position(in.limit()));
    }
  }

  /** Returns whether a record has the whole header of an RPC call, so that it must get a reply. */
  static boolean isCall(byte[] record) {
    return record.length >= 28 && ByteBuffer.wrap(record).getInt(4) == 0;
  }

  private static boolean throwsXdrException(Runnable call) {
    try {
      call.run();
      return false;
    } catch (XdrException e) {
      return true;
    }
  }

  private byte[] garble(byte[] valid) {
    ByteBuffer bytes = ByteBuffer.wrap(valid.clone());
    for (int changes = 1 + random.nextInt(3); changes > 0; changes--) {
      int word = 4 * random.nextInt(valid.length / 4);
      switch (random.nextInt(3)) {
        case 0 -> bytes.put(random.nextInt(valid.length), (byte) random.nextInt());
        case 1 -> bytes.putInt(word, BOUNDARY_VALUES[random.nextInt(BOUNDARY_VALUES.length)]);
        default -> bytes.putInt(word, bytes.getInt(word) + random.nextInt(9) - 4);
      }
    }
    return Arrays.copyOf(
        bytes.array(), random.nextInt(8) == 0 ? random.nextInt(valid.length + 40) : valid.length);
  }
}

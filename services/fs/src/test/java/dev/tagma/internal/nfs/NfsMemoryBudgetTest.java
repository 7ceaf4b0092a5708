package dev.tagma.internal.nfs;

import static dev.tagma.internal.nfs.testing.NfsClient.NFS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.nfs.testing.Xdr;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Tests connections that together need more memory than the gateway's budget allows. */
@Tag("long")
class NfsMemoryBudgetTest extends NfsTestBase {
  private static final long CLIENTS = 2 * MEMORY_BYTES / MEBIBYTE.size();

  @Test
  void activeClientsWaitForMemoryAndNoneIsClosed() throws Exception {
    Bytes file = nfs.create(root, "f", 0644);
    byte[] write = nfs.encode(
        NFS, 7, new Xdr().data(file).hyper(0).ints(MEBIBYTE.size(), 2).data(MEBIBYTE));
    ExecutorService threads = Executors.newCachedThreadPool();
    opened.add(threads::shutdownNow);
    holding = true;
    List<Future<Integer>> statuses = new ArrayList<>();
    for (int i = 0; i < CLIENTS; i++) {
      RpcSocket client = connect();
      byte[] call = write.clone();
      call[3] = (byte) i;
      statuses.add(threads.submit(() -> status(client.apply(call))));
    }
    HeldRequest first = held.take();
    // A small call does not have to wait behind the large writes.
    socket.apply(nfs.encode(NFS, 0, new Xdr()));
    first.answer();
    for (int i = 1; i < CLIENTS; i++) {
      held.take().answer();
    }

    for (Future<Integer> status : statuses) {
      assertThat(status.get()).isZero();
    }
  }

  @Test
  void clientsThatStallInTheMiddleOfACallAreClosedToFreeMemory() throws IOException {
    Bytes file = nfs.create(root, "f", 0644);
    List<RpcSocket> stalled = new ArrayList<>();
    for (int i = 0; i < CLIENTS; i++) {
      stalled.add(connect());
      stalled
          .get(i)
          .sendRaw(new Xdr().ints(RpcRecordReader.LAST_FRAGMENT | 1 << 20, 7).toArray());
    }

    new NfsClient(connect()).write(file, 0, MEBIBYTE);

    assertThatThrownBy(stalled.get(0)::receive).isInstanceOf(IOException.class);
    assertThat(nfs.stat(file).size()).as("on an idle connection").isEqualTo(MEBIBYTE.size());
  }

  @Test
  void clientsThatNeverReadTheirRepliesDoNotBlockOthers() throws IOException {
    Bytes file = nfs.create(root, "f", 0644);
    nfs.write(file, 0, MEBIBYTE);
    for (int i = 0; i < 24; i++) {
      RpcSocket stalled = connect();
      for (int read = 0; read < 16; read++) {
        stalled.send(nfs.encode(NFS, 6, new Xdr().data(file).hyper(0).ints(MEBIBYTE.size())));
      }
    }

    for (int read = 0; read < 16; read++) {
      assertThat(nfs.read(file, 0, MEBIBYTE.size())).isEqualTo(MEBIBYTE);
    }
  }
}

package dev.tagma.internal.fs;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.nfs.InMemoryNfsServer;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.testing.FuzzTestBase;
import dev.tagma.internal.xdr.XdrException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.List;

/**
 * Fuzzes all that an NFS client sends on one connection, from the record marking through RPC and
 * XDR to the service. Each call must get a reply, only a record that is no call may end the
 * connection, and the file system must stay consistent.
 */
class RpcStreamFuzzTest extends FuzzTestBase {
  private static final int LAST_FRAGMENT = 1 << 31;

  @Override
  protected List<byte[]> samples() {
    InMemoryNfsServer server = new InMemoryNfsServer();
    ByteBuffer stream = ByteBuffer.allocate(8192);
    NfsFuzzTest.callEveryProcedure(new NfsClient(
        record -> {
          stream.putInt(LAST_FRAGMENT | record.length).put(record);
          return server.apply(record);
        },
        0));
    return List.of(Arrays.copyOf(stream.array(), stream.position()));
  }

  @Override
  protected void check(byte[] input) {
    InMemoryNfsServer server = new InMemoryNfsServer();
    for (byte[] record : InMemoryNfsServer.recordsIn(input)) {
      try {
        assertThat(server.apply(record)).startsWith(Arrays.copyOf(record, Integer.BYTES));
      } catch (XdrException noCall) {
        assertThat(NfsFuzzTest.isCall(record)).as(noCall.getMessage()).isFalse();
        break;
      }
    }
    Fsck.check(server.tx);
  }
}

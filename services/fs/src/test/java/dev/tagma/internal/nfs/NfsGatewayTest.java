package dev.tagma.internal.nfs;

import static dev.tagma.internal.nfs.testing.NfsCallFailedException.assertFails;
import static dev.tagma.internal.nfs.testing.NfsClient.MOUNT;
import static dev.tagma.internal.nfs.testing.NfsClient.NFS;
import static dev.tagma.internal.nfs.testing.NfsClient.at;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.fs.NfsProcedure;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Xdr;
import dev.tagma.internal.testing.ByteMutations;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/**
 * Tests the gateway's RPC handling, its behaviour while the cluster is unreachable, and the limits
 * on one connection.
 */
class NfsGatewayTest extends NfsTestBase {
  @Test
  void everyConnectionWithGarbledInputEndsWithoutHarmingOthers() {
    byte[] call = nfs.encode(NFS, 1, new Xdr().data(root));
    ByteBuffer real = ByteBuffer.allocate(2 * call.length + 12);
    real.putInt(10)
        .put(call, 0, 10)
        .putInt(RpcRecordReader.LAST_FRAGMENT | (call.length - 10))
        .put(call, 10, call.length - 10);
    real.putInt(RpcRecordReader.LAST_FRAGMENT | call.length).put(call);
    assertThat(ByteMutations.sendMutatedCopies(gateway.port(), real.array(), 1_000))
        .isGreaterThan(20);
    assertThat(nfs.names(root)).isEmpty();
  }

  @Test
  void unsupportedCallsGetTheMatchingRpcErrors() {
    assertThat(reply(7, 0, 2, NFS, 3, 0, 0, 0, 0, 0)).containsExactly(7, 1, 0, 0, 0, 0);
    assertThat(reply(7, 0, 2, 100_021, 4, 0, 0, 0, 0, 0))
        .as("locks")
        .containsExactly(7, 1, 0, 0, 0, 1);
    assertThat(reply(7, 0, 2, NFS, 4, 0, 0, 0, 0, 0))
        .as("version 4")
        .containsExactly(7, 1, 0, 0, 0, 2, 3, 3);
    for (int procedure : new int[] {22, NfsProcedure.MOUNT.code(), NfsProcedure.SWEEP.code(), -1}) {
      assertThat(reply(7, 0, 2, NFS, 3, procedure, 0, 0, 0, 0)).containsExactly(7, 1, 0, 0, 0, 3);
    }
    assertThat(reply(7, 0, 2, NFS, 3, 1, 0, 0, 0, 0, 65))
        .as("a long handle")
        .containsExactly(7, 1, 0, 0, 0, 4);
    assertThat(reply(7, 0, 3)).as("RPC version 3").containsExactly(7, 1, 1, 0, 2, 2);
    assertThat(reply(7, 0, 2, NFS, 3, 0, 6, 0, 0, 0)).as("Kerberos").containsExactly(7, 1, 1, 1, 1);
    assertThat(reply(7, 0, 2, NFS, 3, 0, 1, 20, 0, 0, 0, 0, 17, 0, 0))
        .as("17 groups")
        .containsExactly(7, 1, 1, 1, 1);
  }

  @Test
  void theMountProtocolExportsTheRootAndListsNoMounts() {
    assertThat(reply(7, 0, 2, MOUNT, 3, 5, 0, 0, 0, 0))
        .containsExactly(7, 1, 0, 0, 0, 0, 1, 1, '/' << 24, 0, 0);
    assertThat(reply(7, 0, 2, MOUNT, 3, 2, 0, 0, 0, 0)).containsExactly(7, 1, 0, 0, 0, 0, 0);
    assertThat(reply(7, 0, 2, MOUNT, 3, 3, 0, 0, 0, 0, 1, '/' << 24))
        .containsExactly(7, 1, 0, 0, 0, 0);
    assertThat(reply(7, 0, 2, MOUNT, 3, 4, 0, 0, 0, 0)).containsExactly(7, 1, 0, 0, 0, 0);
  }

  @Test
  void aCallWithoutCredentialsRunsAsTheUserNobody() {
    socket.apply(new Xdr()
        .ints(7, 0, 2, NFS, 3, 9, 0, 0, 0, 0)
        .then(at(root, "d"))
        .then(Sattr.mode(0755))
        .toArray());
    assertThat(nfs.stat(nfs.lookup(root, "d")).uid()).isEqualTo(65_534);
  }

  @Test
  void aRecordMayComeInAnyFragmentsAndPackets() throws IOException {
    byte[] call = nfs.encode(NFS, 1, new Xdr().data(root));
    Xdr fragments = new Xdr();
    for (byte each : call) {
      fragments.ints(0, 1).raw(new byte[] {each});
    }
    for (byte each : fragments.ints(1 << 31).toArray()) {
      socket.sendRaw(new byte[] {each});
    }
    assertThat(socket.receive()).isEqualTo(server.apply(call));
  }

  @Test
  void inputThatIsNotAnRpcCallClosesOnlyItsOwnConnection() throws IOException {
    for (Xdr bytes : List.of(
        new Xdr().raw("POST / HTTP/1.1\r\n".getBytes(UTF_8)),
        new Xdr().ints(RpcRecordReader.LAST_FRAGMENT | (RpcRecordReader.MAX_RECORD_BYTES + 1)),
        new Xdr().data(MEBIBYTE).ints(1 << 20),
        new Xdr().ints(RpcRecordReader.LAST_FRAGMENT | 8, 7, 1))) {
      RpcSocket other = connect();
      other.sendRaw(bytes.toArray());
      assertThatThrownBy(other::receive).isInstanceOf(IOException.class);
    }
    assertThat(nfs.names(root)).isEmpty();
  }

  @Test
  void aClientThatClosesItsEndStillGetsItsReplies() throws Exception {
    holding = true;
    socket.send(nfs.encode(NFS, 1, new Xdr().data(root)));
    socket.endOutput();
    held.take().answer();
    assertThat(status(socket.receive())).isZero();
    assertThatThrownBy(socket::receive).isInstanceOf(EOFException.class);
  }

  @Test
  void aRetransmissionSharesTheResultOfTheCallInProgress() throws Exception {
    nfs.create(root, "f", 0644);
    byte[] remove = nfs.encode(NFS, 12, at(root, "f"));
    holding = true;
    socket.send(remove);
    HeldRequest first = held.take();
    socket.close();
    RpcSocket again = connect();
    again.send(remove);
    again.apply(nfs.encode(NFS, 0, new Xdr()));

    first.answer();

    assertThat(status(again.receive())).isZero();
    assertThat(held).isEmpty();
  }

  @Test
  void aRetransmissionToAnotherGatewayGetsTheFirstResult() throws IOException {
    nfs.create(root, "f", 0644);
    byte[] remove = nfs.encode(NFS, 12, at(root, "f"));
    byte[] first = socket.apply(remove);
    gateway.close();
    start();
    nfs.create(root, "f", 0644);

    assertThat(socket.apply(remove)).isEqualTo(first);
    assertThat(nfs.names(root)).containsExactly("f");
  }

  @Test
  void aCommandWhoseResultWasLostRunsOnceHoweverLongTheOutageLasts() throws Exception {
    holding = true;
    byte[] mkdir = nfs.encode(NFS, 9, at(root, "d").then(Sattr.mode(0755)));
    socket.send(mkdir);
    HeldRequest first = held.take();
    Bytes unused = first.call().get();
    server.tx.now.addAndGet(Duration.ofDays(1).toMillis());
    first.timeOut();
    held.take().timeOut();
    held.take().answer();

    assertThat(status(socket.receive())).isZero();
    holding = false;
    assertThat(status(socket.apply(mkdir)))
        .as("a retransmission that waited in the socket during the outage")
        .isZero();
  }

  @Test
  void aQueryWaitsForTheClusterAndAMountDoesNot() throws Exception {
    holding = true;
    socket.send(nfs.encode(NFS, 1, new Xdr().data(root)));
    held.take().timeOut();
    held.take().answer();
    assertThat(status(socket.receive())).isZero();

    socket.send(nfs.encode(MOUNT, 1, new Xdr().text("/")));
    held.take().timeOut();
    assertThat(status(socket.receive())).isEqualTo(5);
  }

  @Test
  void aResultFromADifferentServiceGivesServerFault() throws Exception {
    holding = true;
    CompletableFuture<Void> stat =
        CompletableFuture.runAsync(() -> assertFails("SERVERFAULT", () -> nfs.stat(root)));
    held.take().result().complete(Bytes.utf8("what?"));
    stat.join();
  }

  @Test
  void queriesAreAnsweredWhileACommandWaits() throws Exception {
    holding = true;
    socket.send(nfs.encode(NFS, 9, at(root, "d").then(Sattr.mode(0755))));
    HeldRequest command = held.take();
    holding = false;
    assertThat(nfs.names(root)).isEmpty();
    command.answer();
    assertThat(status(socket.receive())).isZero();
  }

  @Test
  void aConnectionsPendingCallsAreLimited() throws Exception {
    holding = true;
    for (int i = 0; i < 2 * NfsConnection.MAX_PENDING_CALLS; i++) {
      socket.send(nfs.encode(NFS, 1, new Xdr().data(root)));
    }
    while (held.size() < NfsConnection.MAX_PENDING_CALLS) {
      Thread.onSpinWait();
    }
    connect().apply(nfs.encode(NFS, 0, new Xdr()));
    assertThat(held).hasSize(NfsConnection.MAX_PENDING_CALLS);

    for (int i = 0; i < 2 * NfsConnection.MAX_PENDING_CALLS; i++) {
      held.take().answer();
      assertThat(status(socket.receive())).isZero();
    }
  }

  @Test
  void aClientWhoseUnreadRepliesWouldExceedTheMemoryBudgetIsPaused() throws IOException {
    Bytes file = nfs.create(root, "f", 0644);
    nfs.write(file, 0, MEBIBYTE);
    long reads = 2 * MEMORY_BYTES / MEBIBYTE.size();
    for (int i = 0; i < reads; i++) {
      socket.send(nfs.encode(NFS, 6, new Xdr().data(file).hyper(0).ints(MEBIBYTE.size())));
    }
    assertThat(new NfsClient(connect()).names(root)).containsExactly("f");
    for (int i = 0; i < reads; i++) {
      assertThat(socket.receive().length).isGreaterThan(MEBIBYTE.size());
    }
  }

  @Test
  void theGatewaySweepsGarbageAfterRemovingALargeFileAndWhenItStarts() throws IOException {
    NfsClient direct = new NfsClient(server);
    for (NfsClient remover : List.of(nfs, direct)) {
      Bytes file = nfs.create(root, "f", 0644);
      for (long block = 0; block < 1_000; block++) {
        nfs.write(file, block << 20, Bytes.utf8("x"));
      }
      remover.remove(root, "f");
      if (remover.equals(direct)) {
        assertThat(nfs.usage(root).get(0)).isPositive();
        start();
      }
      while (nfs.usage(root).get(0) > 0) {
        Thread.onSpinWait();
      }
    }
  }

  /**
   * Sends a call that is given as 32-bit words, and returns the words of the reply. A call begins
   * with the xid, the message type, the RPC version, the program, its version and the procedure.
   */
  private int[] reply(int... call) {
    ByteBuffer reply = ByteBuffer.wrap(socket.apply(new Xdr().ints(call).toArray()));
    return IntStream.range(0, reply.remaining() / 4).map(i -> reply.getInt()).toArray();
  }
}

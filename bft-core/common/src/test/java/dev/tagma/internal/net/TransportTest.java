package dev.tagma.internal.net;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.TestCluster;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.net.io.PeerLimits;
import dev.tagma.internal.process.FreePorts;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.cert.CertificateException;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Tests of {@link Transport} over real loopback sockets, with replica 0 listening. */
class TransportTest {
  private static final ReplicaId R0 = new ReplicaId(0);
  private static final byte[] PING = {42};

  private record Received(Bytes message, MemoryPermit permit) {}

  private static final class RecordingReceiver implements Receiver {
    final BlockingQueue<Link> opened = new LinkedBlockingQueue<>();
    final BlockingQueue<Received> received = new LinkedBlockingQueue<>();
    final BlockingQueue<Link> closed = new LinkedBlockingQueue<>();
    final BlockingQueue<String> unreachableReasons = new LinkedBlockingQueue<>();

    @Override
    public void opened(Link link) {
      opened.add(link);
    }

    @Override
    public void received(Link link, byte[] message, MemoryPermit permit) {
      received.add(new Received(Bytes.of(message), permit));
    }

    @Override
    public void closed(Link link) {
      closed.add(link);
    }

    @Override
    public void unreachable(ReplicaId replica, String reason) {
      if (replica.equals(R0)) {
        unreachableReasons.add(reason);
      }
    }
  }

  @TempDir
  Path folder;

  private final List<Transport> transports = new ArrayList<>();
  private final RecordingReceiver server = new RecordingReceiver();
  private TestCluster ours;
  private int port;

  @BeforeEach
  void listen() throws IOException {
    port = FreePorts.find(3, 24_000);
    ours = TestCluster.create(folder.resolve("ours"), port);
    open(ours.cluster(), R0, ours.tls(R0)).listen(ours.cluster().member(R0).address(), server);
  }

  @AfterEach
  void close() {
    transports.forEach(Transport::close);
  }

  @Test
  void messagesOfEverySizeArriveWholeAndInOrderFromAnAuthenticatedPeer()
      throws InterruptedException {
    Link link = dial().opened.take();
    List<Bytes> sent = IntStream.of(1, 3, 16_384, Limits.FRAME_BYTES, 2)
        .mapToObj(KeyFolder::random)
        .toList();

    sent.forEach(message -> link.send(message.toByteArray()));

    for (Bytes message : sent) {
      assertThat(server.received.take().message()).isEqualTo(message);
    }
    assertThat(link.peer()).isEqualTo(R0);
    assertThat(server.opened.take().peer()).isEqualTo(TestCluster.CLIENT);
  }

  @Test
  void garbageOrAHugeLengthClosesOnlyThatConnection() throws Exception {
    RecordingReceiver otherClient = dial();
    Link link = otherClient.opened.take();

    for (String hex : List.of(
        "7fffffff", "ffffffff", "00000004deadbeef", "474554202f20485454502f312e300d0a0d0a")) {
      assertThat(
              isClosedAfter(new Socket(InetAddress.getLoopbackAddress(), port), hex + "00000000"))
          .isTrue();
      assertThat(isClosedAfter(tlsSocket(ours.tls(TestCluster.CLIENT)), hex)).isTrue();
    }

    link.send(PING);
    assertThat(server.received.take().message()).isEqualTo(Bytes.of(PING));
    assertThat(otherClient.closed).isEmpty();
    assertThat(server.opened).hasSize(1);
  }

  @Test
  void aClientWithAKeyOfAnotherClusterIsRefused() throws Exception {
    TestCluster otherCluster = TestCluster.create(folder.resolve("theirs"), port);
    RecordingReceiver client = new RecordingReceiver();

    open(ours.cluster(), TestCluster.CLIENT, otherCluster.tls(TestCluster.CLIENT))
        .dial(client);

    assertThat(client.unreachableReasons.take()).isNotEmpty();
    assertThat(client.opened).isEmpty();
    assertThat(server.opened).isEmpty();
  }

  @Test
  void aReplicaOfAnotherClusterIsRefusedAndTheReasonNamesIt() throws Exception {
    TestCluster otherCluster = TestCluster.create(folder.resolve("theirs"), port);
    RecordingReceiver client = new RecordingReceiver();

    open(otherCluster.cluster(), TestCluster.CLIENT, otherCluster.tls(TestCluster.CLIENT))
        .dial(client);

    assertThat(client.unreachableReasons.take())
        .contains("its key is not in this cluster.yaml", "replica 0 of ours");
  }

  @Test
  void aReplicaCannotPassForAnother() throws Exception {
    transports.remove(0).close();
    ReplicaId impostor = new ReplicaId(1);
    open(ours.cluster(), impostor, ours.tls(impostor))
        .listen(ours.cluster().member(R0).address(), server);

    assertThat(dial().unreachableReasons.take()).isEqualTo("it showed the key of replica 1");
  }

  @Test
  void aPeerIsNotReadBeyondItsByteBudgetUntilItsMessagesAreDone() throws InterruptedException {
    Link flooder = dial().opened.take();
    Link sibling = dial().opened.take();
    int fitting = PeerLimits.INCOMING_BYTES / ((1 << 20) + PeerLimits.MESSAGE_OVERHEAD_BYTES);
    for (int i = 0; i < fitting + 3; i++) {
      flooder.send(new byte[1 << 20]);
    }
    List<Received> held = new ArrayList<>();
    while (held.size() < fitting) {
      held.add(server.received.take());
    }

    for (int i = 0; i < 50; i++) {
      sibling.send(PING);
      Received next = server.received.take();
      assertThat(next.message())
          .as("the same identity's small message passes, and the flood waits")
          .isEqualTo(Bytes.of(PING));
      next.permit().release();
    }

    held.forEach(message -> message.permit().release());
    for (int i = 0; i < 3; i++) {
      assertThat(server.received.take().message().size()).isEqualTo(1 << 20);
    }
  }

  @Test
  void aClientReconnectsWhenTheReplicaIsBack() throws Exception {
    RecordingReceiver client = dial();
    client.opened.take();

    transports.remove(0).close();
    client.closed.take();
    open(ours.cluster(), R0, ours.tls(R0)).listen(ours.cluster().member(R0).address(), server);

    client.opened.take().send(PING);
    assertThat(server.received.take().message()).isEqualTo(Bytes.of(PING));
  }

  @Test
  void closingOneOfTheClientsThatShareALoopLeavesTheOtherWorking() throws InterruptedException {
    RecordingReceiver leaver = new RecordingReceiver();
    RecordingReceiver stayer = new RecordingReceiver();
    EventLoopLease lease = EventLoopLease.shared();
    Transport leaving = dialOn(EventLoopLease.shared(), leaver);
    Transport staying = dialOn(lease, stayer);
    leaver.opened.take();
    Link link = stayer.opened.take();

    leaving.close();
    server.closed.take();
    link.send(PING);

    assertThat(server.received.take().message()).isEqualTo(Bytes.of(PING));
    staying.close();
    assertThat(lease.loops().isTerminated()).isTrue();
  }

  private Transport dialOn(EventLoopLease lease, RecordingReceiver receiver) {
    Transport transport = new Transport(
        EpochChain.of(ours.cluster()),
        TestCluster.CLIENT,
        ours.tls(TestCluster.CLIENT),
        lease,
        later -> {});
    transports.add(transport);
    transport.dial(receiver);
    return transport;
  }

  private RecordingReceiver dial() {
    RecordingReceiver client = new RecordingReceiver();
    open(ours.cluster(), TestCluster.CLIENT, ours.tls(TestCluster.CLIENT)).dial(client);
    return client;
  }

  private Transport open(ClusterConfig cluster, Principal self, TlsKey key) {
    Transport transport =
        new Transport(EpochChain.of(cluster), self, key, EventLoopLease.exclusive(1), later -> {});
    transports.add(transport);
    return transport;
  }

  private Socket tlsSocket(TlsKey key) throws GeneralSecurityException, IOException {
    SSLContext context = JdkTls.context(key, ours.tls(R0));
    Socket socket = context.getSocketFactory().createSocket(InetAddress.getLoopbackAddress(), port);
    assertThat(socket.getInputStream().readNBytes(10))
        .as("the hello")
        .endsWith("tagma".getBytes(UTF_8));
    return socket;
  }

  /**
   * Sends bytes, and returns whether the listener then closes the connection. A connection that
   * stays open is sent keep-alives, so it counts as closed if it ends before three of them have
   * arrived.
   */
  private static boolean isClosedAfter(Socket socket, String hex) {
    try (socket) {
      socket.setSoTimeout(8_000);
      socket.getOutputStream().write(HexFormat.of().parseHex(hex));
      int helloAndThreePings = 19 + 3 * Integer.BYTES;
      return socket.getInputStream().readNBytes(helloAndThreePings).length < helloAndThreePings;
    } catch (SocketTimeoutException stillOpen) {
      return false;
    } catch (IOException reset) {
      return true;
    }
  }

  @Test
  void aSocketThatFailsInTheHandshakeIsNoFaultOfThePeer() {
    IOException reset = new IOException("Connection reset by peer");

    assertThat(PeerConnection.isFault(reset)).isFalse();
    assertThat(PeerConnection.isFault(new SSLException("failure when writing TLS frames", reset)))
        .isFalse();
    assertThat(PeerConnection.isFault(new SSLException("bad record"))).isTrue();
    assertThat(PeerConnection.isFault(new SSLException("refused", new CertificateException())))
        .isTrue();
  }
}

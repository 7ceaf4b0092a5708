package dev.tagma.internal.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.cluster.TestCluster;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.EpochCertificate;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.RekeyClient;
import dev.tagma.internal.link.RekeyRequest;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.process.FileLimit;
import dev.tagma.internal.process.FreePorts;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLSocket;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests of rekey connections to replica 0 over real loopback sockets. The tests that write raw
 * frames dial with the JDK's TLS.
 */
@Timeout(60)
class RekeyConnectionTest {

  private static final ReplicaId LISTENER = new ReplicaId(0);
  private static final ReplicaId RECOVERING = new ReplicaId(1);

  /**
   * How many rekey connections a port holds at once when its process may open {@link #FILES} files.
   */
  private static final int MAX_REKEY_CONNECTIONS = 4;

  private static final int FILES = 232;
  private static final Bytes PAYLOAD = Bytes.utf8("hello");

  @TempDir
  Path folder;

  private final TlsKey fresh = TlsKey.generate("fresh");
  private final Deque<AutoCloseable> open = new ArrayDeque<>();
  private final BlockingQueue<RekeyRequest> requests = new LinkedBlockingQueue<>();
  private final BlockingQueue<Link> members = new LinkedBlockingQueue<>();
  private final BlockingQueue<EpochChain> learnt = new LinkedBlockingQueue<>();
  private TestCluster ours;
  private int port;

  private final Receiver receiver = new Receiver() {
    @Override
    public void opened(Link link) {
      members.add(link);
    }

    @Override
    public void received(Link link, byte[] message, MemoryPermit permit) {
      permit.release();
    }

    @Override
    public void closed(Link link) {
      members.remove(link);
    }

    @Override
    public boolean rekeyRequested(RekeyRequest request) {
      return requests.add(request);
    }
  };

  @BeforeEach
  void create() throws IOException {
    port = FreePorts.find(3, 24_000);
    ours = TestCluster.create(folder.resolve("ours"), port, UsigBackend.DAEMON);
  }

  @AfterEach
  void close() throws Exception {
    while (!open.isEmpty()) {
      open.pop().close();
    }
  }

  @Test
  void aRekeyClientWithAnUnknownKeyIsHeardAndAnswered() throws Exception {
    listen(EpochChain.of(ours.cluster()));
    BlockingQueue<ReplicaId> runningMembers = new LinkedBlockingQueue<>();

    rekeyClient().sendToAll(PAYLOAD, runningMembers::add);

    assertThat(requests.take())
        .isEqualTo(new RekeyRequest(RECOVERING, TlsKey.pin(fresh.certificate()), PAYLOAD));
    assertThat(runningMembers.take()).isEqualTo(LISTENER);
    assertThat(members).isEmpty();
  }

  @Test
  void anUnknownKeyWithoutARekeyCertificateIsRefusedInTheTlsHandshake() throws Exception {
    listen(EpochChain.of(ours.cluster()));

    assertThatThrownBy(() -> connect(fresh).getInputStream().read())
        .isInstanceOf(IOException.class);
  }

  @Test
  void aRekeyClientIsRefusedInTheTlsHandshakeIfAllCountersAreNonsecure() throws Exception {
    ours = TestCluster.create(folder.resolve("plain"), port);
    listen(EpochChain.of(ours.cluster()));

    assertThatThrownBy(
            () -> connect(fresh.forRekeyConnection()).getInputStream().read())
        .isInstanceOf(IOException.class);
  }

  @Test
  void aRekeyConnectionCarriesOneSmallMessage() throws Exception {
    listen(EpochChain.of(ours.cluster()));
    byte[] largest = message(RekeyAcceptor.MESSAGE_BYTES - 3);
    assertThat(largest).hasSize(RekeyAcceptor.MESSAGE_BYTES);

    assertThat(answerTo(message(RekeyAcceptor.MESSAGE_BYTES - 2))).isEmpty();
    assertThat(answerTo(new byte[] {-1})).isEmpty();
    assertThat(answerTo(new byte[RekeyAcceptor.MESSAGE_BYTES * 3 / 4][0]))
        .as("endless empty frames")
        .isEmpty();
    assertThat(requests).isEmpty();
    assertThat(answerTo(largest, message(1))).isNotEmpty();
    assertThat(requests).hasSize(1);
  }

  @Test
  @Tag("long")
  void idleRekeyConnectionsGiveWayToNewOnesEndSoonAndLeaveMembersAlone() throws Exception {
    listen(EpochChain.of(ours.cluster()));
    transport(EpochChain.of(ours.cluster()), TestCluster.CLIENT, ours.tls(TestCluster.CLIENT))
        .dial(Receiver.NO_OP);
    Link member = members.take();
    members.add(member);
    TlsKey key = fresh.forRekeyConnection();
    long begun = System.nanoTime();
    Socket oldest = connect(key);
    // Once a later rekey connection has been answered, the listener is sure to have counted the
    // oldest.
    assertThat(answerTo(message(1))).isNotEmpty();
    Socket newest = oldest;
    for (int i = 0; i < MAX_REKEY_CONNECTIONS; i++) {
      newest = connect(key);
    }

    assertThat(oldest.getInputStream().read()).isEqualTo(-1);
    assertThat(Duration.ofNanos(System.nanoTime() - begun))
        .isLessThan(Duration.ofSeconds(PeerConnection.SHORT_LIVED_SECONDS));
    assertThat(answerTo(message(1))).isNotEmpty();
    assertThat(newest.getInputStream().read()).isEqualTo(-1);
    assertThat(members).containsExactly(member);
  }

  @Test
  void aRekeyClientOfAnEarlierEpochIsNotHeardAndGetsABoundedNumberOfEpochCertificates()
      throws Exception {
    EpochChain epochs = EpochChain.of(ours.cluster());
    while (epochs.number() < 100) {
      epochs = next(epochs);
    }
    listen(epochs);

    rekeyClient().sendToAll(PAYLOAD, replica -> {});

    List<Integer> sizes = learnt.take().certificatesSince(0).stream()
        .map(each -> each.encode().length)
        .toList();
    assertThat(sizes.stream().mapToInt(size -> size).sum())
        .isBetween(
            RekeyAcceptor.CERTIFICATE_BYTES,
            RekeyAcceptor.CERTIFICATE_BYTES + sizes.get(sizes.size() - 1));
    assertThat(requests).isEmpty();
  }

  private EpochChain next(EpochChain epochs) {
    ClusterConfig old = epochs.current();
    ConfigBuilder builder = new ConfigBuilder(old);
    builder.putClient(new ClusterConfig.Client(
        TestCluster.CLIENT,
        Caller.Role.ADMIN,
        old.clients().get(TestCluster.CLIENT).keys()));
    EpochCertificate.Closing closing = new EpochCertificate.Closing(
        builder.buildChange(), new CheckpointId(old.epoch() + 1, old.digest(), old.digest()));
    List<Signature> signatures = Stream.of(LISTENER, RECOVERING)
        .map(id ->
            Signature.of(ours.keyring(id).forEpoch(old), id, SignatureDomain.HANDOVER, closing))
        .toList();
    return epochs.append(new EpochCertificate(closing, signatures), Ed25519Signatures.fastest());
  }

  private void listen(EpochChain epochs) throws IOException {
    transport(epochs, LISTENER, ours.tls(LISTENER))
        .listen(ours.cluster().member(LISTENER).address(), receiver);
  }

  private RekeyClient rekeyClient() {
    return transport(EpochChain.of(ours.cluster()), new RetiredReplicaId(RECOVERING), fresh)
        .rekeyClient(RECOVERING, fresh);
  }

  private Transport transport(EpochChain epochs, Principal self, TlsKey key) {
    Transport transport = new Transport(
        epochs, self, key, EventLoopLease.exclusive(1), learnt::add, new FileLimit(FILES));
    open.push(transport);
    return transport;
  }

  private static byte[] message(int size) {
    return new Encoder().value(RECOVERING).bytes(Bytes.of(new byte[size])).toArray();
  }

  /**
   * Sends a hello and the given messages on a rekey connection, and returns everything that the
   * listener sends before it closes the connection.
   */
  private byte[] answerTo(byte[]... messages) throws GeneralSecurityException, IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream frames = new DataOutputStream(bytes);
    for (byte[] message :
        Stream.concat(Stream.of(Hello.of(ours.cluster())), Stream.of(messages)).toList()) {
      frames.writeInt(message.length);
      frames.write(message);
    }
    Socket socket = connect(fresh.forRekeyConnection());
    socket.setSoTimeout(PeerConnection.SHORT_LIVED_SECONDS * 1000 / 2);
    socket.getOutputStream().write(bytes.toByteArray());
    return socket.getInputStream().readAllBytes();
  }

  private Socket connect(TlsKey key) throws GeneralSecurityException, IOException {
    SSLContext context = JdkTls.context(key, ours.tls(LISTENER));
    SSLSocket socket =
        (SSLSocket) context.getSocketFactory().createSocket(InetAddress.getLoopbackAddress(), port);
    open.push(socket);
    socket.setTcpNoDelay(true);
    socket.setSoTimeout((PeerConnection.SHORT_LIVED_SECONDS + 3) * 1000);
    socket.startHandshake();
    return socket;
  }
}

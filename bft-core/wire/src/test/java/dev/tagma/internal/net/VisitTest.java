package dev.tagma.internal.net;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Caller;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Retired;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.cluster.TestCluster;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.Purpose;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.Handover;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.link.Visit;
import dev.tagma.internal.link.Visitor;
import dev.tagma.internal.util.FileLimit;
import dev.tagma.internal.util.FreePorts;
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

/** Visits over real sockets on loopback, to replica 0. The raw ones use the JDK's TLS. */
@Timeout(60)
class VisitTest {

  private static final ReplicaId HOST = new ReplicaId(0);
  private static final ReplicaId SEAT = new ReplicaId(1);

  /** How many visits a port takes at once when its process may open {@link #FILES} files. */
  private static final int VISITS = 4;

  private static final int FILES = 232;
  private static final Bytes HELLO = Bytes.utf8("hello");

  @TempDir
  Path folder;

  private final TlsKey fresh = TlsKey.generate("fresh");
  private final Deque<AutoCloseable> open = new ArrayDeque<>();
  private final BlockingQueue<Visit> visits = new LinkedBlockingQueue<>();
  private final BlockingQueue<Link> members = new LinkedBlockingQueue<>();
  private final BlockingQueue<Epochs> learnt = new LinkedBlockingQueue<>();
  private TestCluster ours;
  private int port;

  private final Receiver host = new Receiver() {
    @Override
    public void opened(Link link) {
      members.add(link);
    }

    @Override
    public void received(Link link, byte[] message, Runnable done) {
      done.run();
    }

    @Override
    public void closed(Link link) {
      members.remove(link);
    }

    @Override
    public boolean visited(Visit visit) {
      return visits.add(visit);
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
  void aVisitorWithAnUnknownKeyIsHeardAndAnswered() throws Exception {
    listen(Epochs.of(ours.cluster()));
    BlockingQueue<ReplicaId> atWork = new LinkedBlockingQueue<>();

    visitor().visit(HELLO, atWork::add);

    assertThat(visits.take()).isEqualTo(new Visit(SEAT, TlsKey.pin(fresh.certificate()), HELLO));
    assertThat(atWork.take()).isEqualTo(HOST);
    assertThat(members).isEmpty();
  }

  @Test
  void anUnknownKeyThatAnnouncesNoVisitIsRefusedInTheHandshake() throws Exception {
    listen(Epochs.of(ours.cluster()));

    assertThatThrownBy(() -> connect(fresh).getInputStream().read())
        .isInstanceOf(IOException.class);
  }

  @Test
  void soIsAVisitorWhereNoCounterIsProtected() throws Exception {
    ours = TestCluster.create(folder.resolve("plain"), port);
    listen(Epochs.of(ours.cluster()));

    assertThatThrownBy(() -> connect(fresh.asVisitor()).getInputStream().read())
        .isInstanceOf(IOException.class);
  }

  @Test
  void aVisitCarriesOneSmallMessage() throws Exception {
    listen(Epochs.of(ours.cluster()));
    byte[] largest = message(Reception.MESSAGE_BYTES - 3);
    assertThat(largest).hasSize(Reception.MESSAGE_BYTES);

    assertThat(answerTo(message(Reception.MESSAGE_BYTES - 2))).isEmpty();
    assertThat(answerTo(new byte[] {-1})).isEmpty();
    assertThat(answerTo(new byte[Reception.MESSAGE_BYTES * 3 / 4][0]))
        .as("endless empty frames")
        .isEmpty();
    assertThat(visits).isEmpty();
    assertThat(answerTo(largest, message(1))).isNotEmpty();
    assertThat(visits).hasSize(1);
  }

  @Test
  @Tag("long")
  void idleVisitsGiveWayToNewOnesEndSoonAndLeaveMembersAlone() throws Exception {
    listen(Epochs.of(ours.cluster()));
    transport(Epochs.of(ours.cluster()), TestCluster.CLIENT, ours.tls(TestCluster.CLIENT))
        .dial(Receiver.DEAF);
    Link member = members.take();
    members.add(member);
    TlsKey key = fresh.asVisitor();
    long begun = System.nanoTime();
    Socket oldest = connect(key);
    // Once a later visit has been answered, the host has counted that one.
    assertThat(answerTo(message(1))).isNotEmpty();
    Socket newest = oldest;
    for (int i = 0; i < VISITS; i++) {
      newest = connect(key);
    }

    assertThat(oldest.getInputStream().read()).isEqualTo(-1);
    assertThat(Duration.ofNanos(System.nanoTime() - begun))
        .isLessThan(Duration.ofSeconds(Connection.BRIEF_SECONDS));
    assertThat(answerTo(message(1))).isNotEmpty();
    assertThat(newest.getInputStream().read()).isEqualTo(-1);
    assertThat(members).containsExactly(member);
  }

  @Test
  void aVisitorOfAnEarlierEpochIsNotHeardAndLearnsABoundedPartOfWhatItMissed() throws Exception {
    Epochs epochs = Epochs.of(ours.cluster());
    while (epochs.number() < 100) {
      epochs = next(epochs);
    }
    listen(epochs);

    visitor().visit(HELLO, replica -> {});

    List<Integer> sizes =
        learnt.take().since(0).stream().map(each -> each.encode().length).toList();
    assertThat(sizes.stream().mapToInt(size -> size).sum())
        .isBetween(
            Reception.HANDOVER_BYTES, Reception.HANDOVER_BYTES + sizes.get(sizes.size() - 1));
    assertThat(visits).isEmpty();
  }

  private Epochs next(Epochs epochs) {
    Cluster old = epochs.current();
    Draft draft = new Draft(old);
    draft.admit(new Cluster.Client(
        TestCluster.CLIENT,
        Caller.Role.ADMIN,
        old.clients().get(TestCluster.CLIENT).keys()));
    Handover.Closing closing = new Handover.Closing(
        draft.change(), new Snapshot(old.epoch() + 1, old.digest(), old.digest()));
    List<Signature> signatures = Stream.of(HOST, SEAT)
        .map(id -> Signature.of(ours.keyring(id).in(old), id, Purpose.HANDOVER, closing))
        .toList();
    return epochs.then(new Handover(closing, signatures), Ed25519Signatures.fastest());
  }

  private void listen(Epochs epochs) throws IOException {
    transport(epochs, HOST, ours.tls(HOST)).listen(ours.cluster().member(HOST).address(), host);
  }

  private Visitor visitor() {
    return transport(Epochs.of(ours.cluster()), new Retired(SEAT), fresh).visitor(SEAT, fresh);
  }

  private Transport transport(Epochs epochs, Principal self, TlsKey key) {
    Transport transport =
        new Transport(epochs, self, key, LoopLease.own(1), learnt::add, new FileLimit(FILES));
    open.push(transport);
    return transport;
  }

  private static byte[] message(int size) {
    return new Encoder().value(SEAT).bytes(Bytes.of(new byte[size])).toArray();
  }

  /** Greets, sends messages, and returns all that comes back before the host hangs up. */
  private byte[] answerTo(byte[]... messages) throws GeneralSecurityException, IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    DataOutputStream frames = new DataOutputStream(bytes);
    for (byte[] message : Stream.concat(Stream.of(Greeting.of(ours.cluster())), Stream.of(messages))
        .toList()) {
      frames.writeInt(message.length);
      frames.write(message);
    }
    Socket socket = connect(fresh.asVisitor());
    socket.setSoTimeout(Connection.BRIEF_SECONDS * 1000 / 2);
    socket.getOutputStream().write(bytes.toByteArray());
    return socket.getInputStream().readAllBytes();
  }

  private Socket connect(TlsKey key) throws GeneralSecurityException, IOException {
    SSLContext context = JdkTls.context(key, ours.tls(HOST));
    SSLSocket socket =
        (SSLSocket) context.getSocketFactory().createSocket(InetAddress.getLoopbackAddress(), port);
    open.push(socket);
    socket.setTcpNoDelay(true);
    socket.setSoTimeout((Connection.BRIEF_SECONDS + 3) * 1000);
    socket.startHandshake();
    return socket;
  }
}

package dev.tagma.internal.net;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.TestCluster;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.io.EventLoopLease;
import dev.tagma.internal.process.FileLimit;
import dev.tagma.internal.process.FreePorts;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.net.SocketTimeoutException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.ArrayList;
import java.util.List;
import javax.net.ssl.SSLEngine;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests of a port's connection limits. Replica 0 listens on loopback, with a low limit on open
 * files.
 */
class PortLimitsTest {
  private static final ReplicaId LISTENER = new ReplicaId(0);

  /**
   * A limit on open files that leaves the port 72 descriptors, of which 17 are for TLS handshakes
   * and 43 for members.
   */
  private static final int FILES = 232;

  private static final int MEMBERS = 43;

  @TempDir
  Path folder;

  private final List<Socket> sockets = new ArrayList<>();
  private TestCluster ours;
  private Transport transport;
  private int port;

  @BeforeEach
  void listen() throws IOException {
    port = FreePorts.find(3, 24_000);
    ours = TestCluster.create(folder, port);
    transport = new Transport(
        EpochChain.of(ours.cluster()),
        LISTENER,
        ours.tls(LISTENER),
        EventLoopLease.exclusive(1),
        later -> {},
        new FileLimit(FILES));
    transport.listen(ours.cluster().member(LISTENER).address(), Receiver.NO_OP);
  }

  @AfterEach
  void close() throws IOException {
    transport.close();
    for (Socket socket : sockets) {
      socket.close();
    }
  }

  @Test
  void aClientThatFillsThePortKeepsNoReplicaOut() throws Exception {
    for (int i = 0; i < MEMBERS; i++) {
      assertThat(receivesHello(TestCluster.CLIENT)).isTrue();
    }

    assertThat(receivesHello(TestCluster.CLIENT)).isFalse();
    assertThat(receivesHello(new ReplicaId(2))).isTrue();
  }

  @Test
  void idleUnauthenticatedPeersDoNotDisplaceAHandshakeFromTheSameAddress() throws Exception {
    Socket slow = connect();
    SSLEngine engine =
        JdkTls.context(ours.tls(TestCluster.CLIENT), ours.tls(LISTENER)).createSSLEngine();
    engine.setUseClientMode(true);
    ByteBuffer hello = ByteBuffer.allocate(engine.getSession().getPacketBufferSize());
    engine.wrap(ByteBuffer.allocate(0), hello);
    slow.getOutputStream().write(hello.array(), 0, hello.position());
    assertThat(slow.getInputStream().read()).as("the ServerHello").isNotNegative();

    Socket firstIdle = connect();
    for (int i = 0; i < FILES; i++) {
      connect();
    }
    assertThat(receivesHello(TestCluster.CLIENT)).isTrue();

    assertThat(isOpen(firstIdle)).isFalse();
    assertThat(isOpen(slow)).isTrue();
  }

  private Socket connect() throws IOException {
    Socket socket = new Socket(InetAddress.getLoopbackAddress(), port);
    sockets.add(socket);
    return socket;
  }

  /**
   * Connects as a member, and returns whether the listener sends its hello and does not just close
   * the connection.
   */
  private boolean receivesHello(Principal member) throws GeneralSecurityException, IOException {
    Socket socket = JdkTls.context(ours.tls(member), ours.tls(LISTENER))
        .getSocketFactory()
        .createSocket(connect(), "127.0.0.1", port, true);
    sockets.add(socket);
    try {
      return socket.getInputStream().read() >= 0;
    } catch (IOException closed) {
      return false;
    }
  }

  /**
   * Returns whether the listener has left a socket open. A close that has already arrived is read
   * at once, so a short timeout is enough.
   */
  private static boolean isOpen(Socket socket) throws IOException {
    socket.setSoTimeout(1);
    try {
      socket.getInputStream().readAllBytes();
      return false;
    } catch (SocketTimeoutException waiting) {
      return true;
    }
  }
}

package dev.tagma.internal.net;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.net.io.EventLoops;
import dev.tagma.internal.net.io.FrameReader;
import dev.tagma.internal.net.io.FrameWriter;
import dev.tagma.internal.net.io.PeerLimits;
import dev.tagma.internal.net.tls.PeerDirectory;
import dev.tagma.internal.net.tls.Tls;
import dev.tagma.internal.text.Text;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.ssl.NotSslRecordException;
import io.netty.handler.ssl.SslClosedEngineException;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslHandshakeCompletionEvent;
import io.netty.handler.timeout.IdleState;
import io.netty.handler.timeout.IdleStateEvent;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.ClosedChannelException;
import java.security.cert.CertificateException;
import java.security.cert.X509Certificate;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * The Netty handler of one connection, through its three phases: the TLS handshake, the
 * {@link PeerHandshake}, and then the exchange of messages. Any failure closes this connection and
 * affects nothing else.
 */
final class PeerConnection extends ChannelInboundHandlerAdapter {
  /** After sending nothing for this long, a connection sends an empty frame as a keep-alive. */
  static final int PING_SECONDS = 2;
  /**
   * A connection is closed after receiving nothing for this long, unless this process has paused
   * reading it.
   */
  static final int SILENCE_SECONDS = 15;

  /**
   * How long a connection may last if it carries only hellos and epoch certificates, or is a rekey
   * connection.
   */
  static final int SHORT_LIVED_SECONDS = 10;

  /**
   * What a connection needs from its transport.
   *
   * @param newHandshake creates the peer handshake for each new connection
   * @param isObsolete whether this process has closed the transport, or has moved on to a later
   *     epoch
   */
  record Context(
      Principal self,
      ConnectionManager.ConnectionGroup group,
      Receiver receiver,
      Supplier<PeerHandshake> newHandshake,
      BooleanSupplier isObsolete) {
    PeerDirectory directory() {
      return group.directory();
    }
  }

  /**
   * Why a connection ended.
   *
   * @param peer a description of the peer, for a warning
   * @param fault whether the peer broke a rule, and did not merely go away
   */
  record Disconnect(String peer, String reason, boolean fault) {}

  private final Context context;
  private final @Nullable Principal dialled;
  private final Consumer<Disconnect> onDisconnect;
  private @Nullable EstablishedLink established;
  private @Nullable Disconnect disconnect;

  /**
   * Creates the handler of a connection that this process has dialled to {@code dialled}, or of an
   * accepted connection if {@code dialled} is null.
   */
  PeerConnection(Context context, @Nullable Principal dialled, Consumer<Disconnect> onDisconnect) {
    this.context = context;
    this.dialled = dialled;
    this.onDisconnect = onDisconnect;
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext channel, Object event)
      throws SSLException, CertificateException {
    if (event instanceof SslHandshakeCompletionEvent handshake) {
      if (handshake.isSuccess()) {
        establish(channel, Tls.peerCertificate(channel.pipeline().get(SslHandler.class)));
      } else {
        exceptionCaught(channel, handshake.cause());
      }
    } else if (event instanceof IdleStateEvent idle && established != null) {
      if (idle.state() == IdleState.WRITER_IDLE) {
        established.send(new byte[0]);
      } else if (!established.reader.isPaused()) {
        close(channel, "it was silent for " + SILENCE_SECONDS + " s", false);
      }
    }
  }

  @Override
  public void channelRead(ChannelHandlerContext channel, Object bytes) {
    if (established == null || disconnect != null) {
      ((ByteBuf) bytes).release();
    } else {
      established.reader.add((ByteBuf) bytes);
    }
  }

  @Override
  public void channelWritabilityChanged(ChannelHandlerContext channel) {
    if (established != null && channel.channel().isWritable()) {
      // Drain in a separate task, because Netty may call this method from within a flush.
      EventLoops.post(channel.executor(), established.writer::drain);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext channel, Throwable failure) {
    if (established != null && established.isUnauthenticated()) {
      close(channel, context.directory().unknownKeyMessage(established.key), true);
      return;
    }
    Throwable cause =
        failure instanceof io.netty.handler.codec.DecoderException && failure.getCause() != null
            ? failure.getCause()
            : failure;
    if (cause instanceof NotSslRecordException) {
      close(channel, "it does not speak TLS", true);
    } else if (cause instanceof ClosedChannelException
        || cause instanceof SslClosedEngineException) {
      close(channel, "the connection closed", false);
    } else {
      close(channel, Text.reason(cause), isFault(cause));
    }
  }

  /**
   * Returns whether a connection is only an epoch probe: a replica dials a replica with a higher id
   * just to learn its epoch. Their messages travel on the connection that the higher id dials.
   */
  static boolean isEpochProbe(Principal dialler, Principal dialled) {
    return dialler instanceof ReplicaId from
        && dialled instanceof ReplicaId to
        && from.compareTo(to) < 0;
  }

  /**
   * Returns whether a failure means that the peer broke a rule, and not that the socket failed.
   * Netty wraps a socket's failure during the TLS handshake in an {@link SSLException}, so such an
   * exception is judged by its cause.
   */
  static boolean isFault(Throwable cause) {
    return cause instanceof SSLException
        ? cause.getCause() == null || isFault(cause.getCause())
        : !(cause instanceof IOException);
  }

  @Override
  public void channelInactive(ChannelHandlerContext channel) {
    Disconnect end = disconnect != null
        ? disconnect
        : new Disconnect(describe(channel), describePeerClose(), false);
    disconnect = end;
    if (established != null) {
      established.release();
    }
    onDisconnect.accept(end);
  }

  private void establish(ChannelHandlerContext channel, X509Certificate key) {
    EstablishedLink link = new EstablishedLink(channel, key);
    established = link;
    if (link.peerLimits.connections().incrementAndGet() > PeerLimits.CONNECTIONS) {
      close(channel, "it has more than " + PeerLimits.CONNECTIONS + " connections", true);
      return;
    }
    link.send(link.peerHandshake.hello());
    if (link.owner == null) {
      closeSoon(channel, "its key is not of this epoch");
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Closing twice does no harm.
  private void closeSoon(ChannelHandlerContext channel, String reason) {
    channel
        .executor()
        .schedule(() -> close(channel, reason, false), SHORT_LIVED_SECONDS, TimeUnit.SECONDS);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // channelInactive sees the close.
  private void close(ChannelHandlerContext channel, String reason, boolean fault) {
    if (disconnect == null) {
      disconnect = new Disconnect(describe(channel), reason, fault);
      if (fault) {
        context.receiver().rejected(Optional.ofNullable(established).map(link -> link.owner));
      }
      channel.close();
    }
  }

  private String describePeerClose() {
    return Optional.ofNullable(established)
        .flatMap(link -> link.peerHandshake.peerCloseReason())
        .orElse("the connection closed");
  }

  private String describe(ChannelHandlerContext channel) {
    String address = channel.channel().remoteAddress() instanceof InetSocketAddress remote
        ? remote.getHostString()
        : "an unknown address";
    return (established == null || established.owner == null ? "a peer" : established.owner)
        + " at " + address;
  }

  /**
   * A connection whose TLS handshake has finished. The receiver gets it as a {@link Link} once the
   * peer handshake has succeeded too.
   */
  private final class EstablishedLink implements Link, PeerHandshake.Control {
    private final ChannelHandlerContext channel;
    private final X509Certificate key;
    /**
     * The principal whose TLS key the peer has shown, or null if the key is nobody's in this epoch.
     */
    private final @Nullable Principal owner;

    private final PeerLimits peerLimits;
    private final FrameReader reader;
    private final FrameWriter writer;
    private final PeerHandshake peerHandshake = context.newHandshake().get();
    private boolean helloReceived;
    private boolean open;

    EstablishedLink(ChannelHandlerContext channel, X509Certificate key) {
      this.channel = channel;
      this.key = key;
      owner = context.directory().owner(TlsKey.pin(key));
      peerLimits = context.directory().peerLimits(dialled == null ? owner : dialled);
      reader = new FrameReader(
          channel.channel(), peerLimits.incoming(), Limits.FRAME_BYTES, this::receive);
      writer = new FrameWriter(channel.channel(), peerLimits.outgoing());
    }

    /**
     * Returns whether the peer's TLS key is nobody's in this epoch, and the peer has not yet sent a
     * valid hello.
     */
    boolean isUnauthenticated() {
      return owner == null && !helloReceived;
    }

    @Override
    public Principal peer() {
      return requireNonNull(owner);
    }

    @Override
    public void send(byte[] message) {
      writer.add(message);
    }

    @Override
    public void reject(String reason) {
      EventLoops.post(channel.executor(), () -> end(reason, true));
    }

    @Override
    public void close(String reason) {
      end(reason, false);
    }

    @Override
    public void closeSoon(String reason) {
      PeerConnection.this.closeSoon(channel, reason);
    }

    private void end(String reason, boolean fault) {
      PeerConnection.this.close(channel, reason, fault);
    }

    private void receive(byte[] message, MemoryPermit permit) {
      if (open && !context.isObsolete().getAsBoolean()) {
        context.receiver().received(this, message, permit);
        return;
      }
      permit.release();
      if (disconnect != null || context.isObsolete().getAsBoolean()) {
        return;
      }
      boolean handshakeDone = peerHandshake.onMessage(message, this);
      helloReceived = true;
      if (handshakeDone) {
        admit();
      }
    }

    /**
     * Opens the link after the peer handshake, or closes it if the peer is not the expected
     * principal or the connection was only an epoch probe.
     */
    private void admit() {
      if (owner == null) {
        end(context.directory().unknownKeyMessage(key), true);
      } else if (dialled != null && !owner.equals(dialled)) {
        end("it showed the key of " + owner, true);
      } else if (owner.equals(context.self())) {
        end("it showed this process's own key", true);
      } else if (dialled == null
          ? isEpochProbe(owner, context.self())
          : isEpochProbe(context.self(), owner)) {
        end("it is in the same epoch", false);
      } else {
        open = true;
        context.receiver().opened(this);
      }
    }

    private void release() {
      reader.close();
      writer.close();
      peerLimits.connections().decrementAndGet();
      if (open) {
        context.receiver().closed(this);
      } else {
        peerHandshake.onAbandoned();
      }
    }
  }
}

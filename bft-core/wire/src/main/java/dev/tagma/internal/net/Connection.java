package dev.tagma.internal.net;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.TlsKey;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.util.Text;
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
 * One connection's life: the TLS handshake, a {@link Preamble}, and then messages. Whatever goes
 * wrong closes this connection and nothing else.
 */
final class Connection extends ChannelInboundHandlerAdapter {
  static final int PING_SECONDS = 2;
  static final int SILENCE_SECONDS = 15;

  /** How long a connection lasts that carries no more than greetings and handovers. */
  static final int BRIEF_SECONDS = 10;

  /**
   * What a connection needs of its transport.
   *
   * @param isOver whether this process has closed the transport, or gone on to a later epoch
   */
  record Context(
      Principal self,
      Switchboard.Circle circle,
      Receiver receiver,
      Supplier<Preamble> preamble,
      BooleanSupplier isOver) {
    Roster roster() {
      return circle.roster();
    }
  }

  /**
   * How a connection ended.
   *
   * @param fault whether the peer broke a rule, and did not merely go away
   */
  record Ending(String peer, String reason, boolean fault) {}

  private final Context context;
  private final @Nullable Principal dialled;
  private final Consumer<Ending> ended;
  private @Nullable Established established;
  private @Nullable Ending ending;

  /**
   * Makes the handler of a connection to {@code dialled}, or of an accepted one if that is null.
   */
  Connection(Context context, @Nullable Principal dialled, Consumer<Ending> ended) {
    this.context = context;
    this.dialled = dialled;
    this.ended = ended;
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext channel, Object event)
      throws SSLException, CertificateException {
    if (event instanceof SslHandshakeCompletionEvent handshake) {
      if (handshake.isSuccess()) {
        establish(channel, Tls.peer(channel.pipeline().get(SslHandler.class)));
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
    if (established == null || ending != null) {
      ((ByteBuf) bytes).release();
    } else {
      established.reader.add((ByteBuf) bytes);
    }
  }

  @Override
  public void channelWritabilityChanged(ChannelHandlerContext channel) {
    if (established != null && channel.channel().isWritable()) {
      // Not at once: this may be called from within a flush.
      Loops.post(channel.executor(), established.writer::drain);
    }
  }

  @Override
  public void exceptionCaught(ChannelHandlerContext channel, Throwable failure) {
    if (established != null && established.isStranger()) {
      close(channel, context.roster().unknown(established.key), true);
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

  /** Returns whether one process dials another only to learn its epoch. */
  static boolean scouts(Principal dialler, Principal dialled) {
    return dialler instanceof ReplicaId from
        && dialled instanceof ReplicaId to
        && from.compareTo(to) < 0;
  }

  /** Netty reports a socket that fails during the handshake as a failure of TLS. */
  static boolean isFault(Throwable cause) {
    return cause instanceof SSLException
        ? cause.getCause() == null || isFault(cause.getCause())
        : !(cause instanceof IOException);
  }

  @Override
  public void channelInactive(ChannelHandlerContext channel) {
    Ending end = ending != null ? ending : new Ending(describe(channel), hangUp(), false);
    ending = end;
    if (established != null) {
      established.release();
    }
    ended.accept(end);
  }

  private void establish(ChannelHandlerContext channel, X509Certificate key) {
    Established link = new Established(channel, key);
    established = link;
    if (link.allowance.connections().incrementAndGet() > Allowance.CONNECTIONS) {
      close(channel, "it has more than " + Allowance.CONNECTIONS + " connections", true);
      return;
    }
    link.send(link.preamble.greeting());
    if (link.owner == null) {
      closeSoon(channel, "its key is not of this epoch");
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // To close twice does no harm.
  private void closeSoon(ChannelHandlerContext channel, String reason) {
    channel
        .executor()
        .schedule(() -> close(channel, reason, false), BRIEF_SECONDS, TimeUnit.SECONDS);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The end is seen in channelInactive.
  private void close(ChannelHandlerContext channel, String reason, boolean fault) {
    if (ending == null) {
      ending = new Ending(describe(channel), reason, fault);
      if (fault) {
        context.receiver().rejected(Optional.ofNullable(established).map(link -> link.owner));
      }
      channel.close();
    }
  }

  private String hangUp() {
    return Optional.ofNullable(established)
        .flatMap(link -> link.preamble.causeOfHangUp())
        .orElse("the connection closed");
  }

  private String describe(ChannelHandlerContext channel) {
    String address = channel.channel().remoteAddress() instanceof InetSocketAddress remote
        ? remote.getHostString()
        : "an unknown address";
    return (established == null || established.owner == null ? "a peer" : established.owner)
        + " at " + address;
  }

  private final class Established implements Link, Preamble.Line {
    private final ChannelHandlerContext channel;
    private final X509Certificate key;
    private final @Nullable Principal owner;
    private final Allowance allowance;
    private final FrameReader reader;
    private final FrameWriter writer;
    private final Preamble preamble = context.preamble().get();
    private boolean greeted;
    private boolean open;

    Established(ChannelHandlerContext channel, X509Certificate key) {
      this.channel = channel;
      this.key = key;
      owner = context.roster().owner(TlsKey.pin(key));
      allowance = context.roster().allowance(dialled == null ? owner : dialled);
      reader = new FrameReader(
          channel.channel(), allowance.incoming(), Limits.FRAME_BYTES, this::receive);
      writer = new FrameWriter(channel.channel(), allowance.outgoing());
    }

    /** Returns whether nothing but its key, which is nobody's, is known of the peer. */
    boolean isStranger() {
      return owner == null && !greeted;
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
      Loops.post(channel.executor(), () -> end(reason, true));
    }

    @Override
    public void close(String reason) {
      end(reason, false);
    }

    @Override
    public void closeSoon(String reason) {
      Connection.this.closeSoon(channel, reason);
    }

    private void end(String reason, boolean fault) {
      Connection.this.close(channel, reason, fault);
    }

    private void receive(byte[] message, Runnable done) {
      if (open && !context.isOver().getAsBoolean()) {
        context.receiver().received(this, message, done);
        return;
      }
      done.run();
      if (ending != null || context.isOver().getAsBoolean()) {
        return;
      }
      boolean isOver = preamble.take(message, this);
      greeted = true;
      if (isOver) {
        admit();
      }
    }

    private void admit() {
      if (owner == null) {
        end(context.roster().unknown(key), true);
      } else if (dialled != null && !owner.equals(dialled)) {
        end("it showed the key of " + owner, true);
      } else if (owner.equals(context.self())) {
        end("it showed this process's own key", true);
      } else if (dialled == null ? scouts(owner, context.self()) : scouts(context.self(), owner)) {
        end("it is in the same epoch", false);
      } else {
        open = true;
        context.receiver().opened(this);
      }
    }

    private void release() {
      reader.close();
      writer.close();
      allowance.connections().decrementAndGet();
      if (open) {
        context.receiver().closed(this);
      } else {
        preamble.abandoned();
      }
    }
  }
}

package dev.tagma.internal.net;

import static java.util.Objects.requireNonNull;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.util.Text;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.ssl.NotSslRecordException;
import io.netty.handler.ssl.SslHandler;
import io.netty.handler.ssl.SslHandshakeCompletionEvent;
import io.netty.handler.timeout.IdleState;
import io.netty.handler.timeout.IdleStateEvent;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.channels.ClosedChannelException;
import java.security.cert.CertificateException;
import java.util.Map;
import java.util.function.Consumer;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/**
 * One connection's life: the TLS handshake, a greeting each way that settles the wire version, and
 * then messages. Whatever goes wrong closes this connection and nothing else.
 */
final class Connection extends ChannelInboundHandlerAdapter {
  static final int PING_SECONDS = 2;
  static final int SILENCE_SECONDS = 15;

  private static final String MAGIC = "tagma";
  private static final int WIRE_VERSION = 1;

  /** What a connection needs of its transport. */
  record Context(
      Cluster cluster,
      Principal self,
      Tls tls,
      Map<Principal, Allowance> allowances,
      Receiver receiver) {}

  /**
   * How a connection ended.
   *
   * @param fault whether the peer broke a rule, and did not merely go away
   */
  record Ending(String peer, String reason, boolean fault) {}

  private final Context context;
  private final @Nullable ReplicaId dialled;
  private final Consumer<Ending> ended;
  private @Nullable Established established;
  private @Nullable Ending ending;

  /**
   * Makes the handler of a connection to {@code dialled}, or of an accepted one if that is null.
   */
  Connection(Context context, @Nullable ReplicaId dialled, Consumer<Ending> ended) {
    this.context = context;
    this.dialled = dialled;
    this.ended = ended;
  }

  @Override
  public void userEventTriggered(ChannelHandlerContext channel, Object event)
      throws SSLException, CertificateException {
    if (event instanceof SslHandshakeCompletionEvent handshake) {
      if (handshake.isSuccess()) {
        establish(channel, context.tls().peer(channel.pipeline().get(SslHandler.class)));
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
    Throwable cause =
        failure instanceof io.netty.handler.codec.DecoderException && failure.getCause() != null
            ? failure.getCause()
            : failure;
    if (cause instanceof NotSslRecordException) {
      close(channel, "it does not speak TLS", true);
    } else if (cause instanceof ClosedChannelException) {
      close(channel, "the connection closed", false);
    } else {
      close(
          channel,
          Text.reason(cause),
          cause instanceof SSLException || !(cause instanceof IOException));
    }
  }

  @Override
  public void channelInactive(ChannelHandlerContext channel) {
    Ending end =
        ending != null ? ending : new Ending(describe(channel), "the connection closed", false);
    ending = end;
    if (established != null) {
      established.release();
    }
    ended.accept(end);
  }

  private void establish(ChannelHandlerContext channel, Principal peer) {
    if (dialled != null && !peer.equals(dialled)) {
      close(channel, "it showed the key of " + peer, true);
      return;
    }
    if (peer.equals(context.self())) {
      close(channel, "it showed this process's own key", true);
      return;
    }
    Established link =
        new Established(channel, peer, requireNonNull(context.allowances().get(peer)));
    established = link;
    if (link.allowance.connections().incrementAndGet() > Allowance.CONNECTIONS) {
      close(channel, "it has more than " + Allowance.CONNECTIONS + " connections", true);
      return;
    }
    link.send(new Encoder()
        .text(MAGIC)
        .number(WIRE_VERSION)
        .number(WIRE_VERSION)
        .raw(context.cluster().id())
        .toArray());
  }

  /**
   * Checks the peer's greeting: the lowest and highest versions that it speaks, and its cluster.
   */
  private void checkGreeting(Decoder in) {
    MalformedException.require(in.text(MAGIC.length()).equals(MAGIC), "it does not speak Tagma");
    long lowest = in.number();
    long highest = in.number();
    MalformedException.require(
        lowest <= WIRE_VERSION && WIRE_VERSION <= highest,
        "it speaks wire versions %s to %s, and this release speaks %s"
            .formatted(lowest, highest, WIRE_VERSION));
    MalformedException.require(
        in.raw(Cluster.ID_BYTES).equals(context.cluster().id()), "it belongs to another cluster");
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The end is seen in channelInactive.
  private void close(ChannelHandlerContext channel, String reason, boolean fault) {
    if (ending == null) {
      ending = new Ending(describe(channel), reason, fault);
      channel.close();
    }
  }

  private String describe(ChannelHandlerContext channel) {
    String address = channel.channel().remoteAddress() instanceof InetSocketAddress remote
        ? remote.getHostString()
        : "an unknown address";
    return (established == null ? "a peer" : established.peer) + " at " + address;
  }

  private final class Established implements Link {
    private final ChannelHandlerContext channel;
    private final Principal peer;
    private final Allowance allowance;
    private final FrameReader reader;
    private final FrameWriter writer;
    private boolean greeted;

    Established(ChannelHandlerContext channel, Principal peer, Allowance allowance) {
      this.channel = channel;
      this.peer = peer;
      this.allowance = allowance;
      reader = new FrameReader(
          channel.channel(), allowance.incoming(), Limits.FRAME_BYTES, this::receive);
      writer = new FrameWriter(channel.channel(), allowance.outgoing());
    }

    @Override
    public Principal peer() {
      return peer;
    }

    @Override
    public void send(byte[] message) {
      writer.add(message);
    }

    @Override
    public void reject(String reason) {
      Loops.post(channel.executor(), () -> close(channel, reason, true));
    }

    private void receive(byte[] message, Runnable done) {
      if (greeted) {
        context.receiver().received(this, message, done);
        return;
      }
      done.run();
      checkGreeting(new Decoder(message));
      greeted = true;
      context.receiver().opened(this);
    }

    private void release() {
      reader.close();
      writer.close();
      allowance.connections().decrementAndGet();
      if (greeted) {
        context.receiver().closed(this);
      }
    }
  }
}

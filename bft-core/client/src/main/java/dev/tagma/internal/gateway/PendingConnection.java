package dev.tagma.internal.gateway;

import dev.tagma.internal.util.Text;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.ssl.NotSslRecordException;
import io.netty.handler.ssl.SslCloseCompletionEvent;
import io.netty.handler.ssl.SslHandler;
import java.util.Optional;
import javax.net.ssl.SSLException;

/**
 * A connection that is not admitted: it has yet to set up TLS or give the password, or is to be
 * told that it is refused. A gateway adds a handler that does those things in its own protocol.
 */
@SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how a closing ends.
public final class PendingConnection {
  /** Enough for a handshake with a chain of certificates, and one full TLS record after it. */
  static final int MAX_BYTES = 32 << 10;

  private final Channel channel;
  private final Peer peer;
  private final AccessControl control;
  private final boolean trusted;
  private final ByteLimit byteLimit = new ByteLimit();
  private boolean hasTls;
  private boolean admitted;

  PendingConnection(Channel channel, Peer peer, boolean trusted, AccessControl control) {
    this.channel = channel;
    this.peer = peer;
    this.trusted = trusted;
    this.control = control;
    channel.pipeline().addFirst(byteLimit);
  }

  public Channel channel() {
    return channel;
  }

  /** Returns why the client can never be admitted, if so, in words for that client. */
  public Optional<String> refusal() {
    return trusted || control.access().authenticates()
        ? Optional.empty()
        : Optional.of("this gateway does not admit " + peer.description()
            + "; its --help tells how to admit others than its own user and root");
  }

  public boolean needsTls() {
    return control.access().tls().isPresent() && !hasTls;
  }

  public boolean needsPassword() {
    return !trusted && control.access().password().isPresent() && !password().hasAccepted();
  }

  public PasswordCheck password() {
    return PasswordCheck.of(channel);
  }

  /** Makes TLS of all further bytes. If the handshake fails, the connection is closed. */
  public void startTls(Runnable then) {
    SslHandler tls = control.access().tls().orElseThrow().newHandler(channel.alloc());
    // A client that has stopped reading must not keep a closed connection's memory in use.
    tls.setCloseNotifyFlushTimeoutMillis(1);
    tls.handshakeFuture().addListener(handshake -> {
      if (handshake.isSuccess()) {
        hasTls = true;
        then.run();
      } else if (handshake.cause() instanceof SSLException failure) {
        // The message of a NotSslRecordException can hold the client's bytes, and so a password.
        close(
            failure instanceof NotSslRecordException
                ? "it does not use TLS"
                : "its TLS handshake failed: " + Text.reason(failure));
      }
    });
    String first = channel.pipeline().context(byteLimit).name();
    channel.pipeline().addAfter(first, null, new TlsEnd()).addAfter(first, null, tls);
  }

  /**
   * Adds the handlers of an admitted connection behind those that it has. The caller then removes
   * its own, and passes on the bytes that it has not used.
   *
   * @throws IllegalStateException if the client has not done all that it must
   */
  public void admit() {
    if (refusal().isPresent() || needsTls() || needsPassword()) {
      throw new IllegalStateException(peer.description() + " has not earned admission");
    }
    admitted = true;
    channel.pipeline().remove(byteLimit);
    control.admit(this);
  }

  /** Closes it, and logs why. */
  public void close(String reason) {
    control.warn("closed the connection of " + peer.description() + ": " + reason);
    channel.close();
  }

  String source() {
    return peer.source();
  }

  private final class ByteLimit extends ChannelInboundHandlerAdapter {
    private long received;

    @Override
    public void channelRead(ChannelHandlerContext context, Object bytes) {
      received += ((ByteBuf) bytes).readableBytes();
      // The bytes that earn admission may come in one read with any number of later ones.
      context.fireChannelRead(bytes);
      if (!admitted && received > MAX_BYTES && channel.isActive()) {
        close("it sent over " + MAX_BYTES + " bytes without being admitted");
      }
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
      if (event instanceof ChannelInputShutdownEvent) {
        channel.close();
      } else {
        context.fireUserEventTriggered(event);
      }
    }
  }

  /** Makes the ways in which TLS ends look like those of TCP to the handlers behind it. */
  private static final class TlsEnd extends ChannelInboundHandlerAdapter {
    @Override
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
      context.fireUserEventTriggered(
          event instanceof SslCloseCompletionEvent ? ChannelInputShutdownEvent.INSTANCE : event);
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      if (cause instanceof DecoderException) {
        context.close();
      } else {
        context.fireExceptionCaught(cause);
      }
    }
  }
}

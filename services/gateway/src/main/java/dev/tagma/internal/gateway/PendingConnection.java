package dev.tagma.internal.gateway;

import dev.tagma.internal.gateway.host.PeerIdentity;
import dev.tagma.internal.text.Text;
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
 * A connection that has not been admitted. Its peer has yet to set up TLS or give the password, or
 * must be told that it is refused. Each gateway adds a handler that does these things in the
 * gateway's own protocol.
 */
@SuppressWarnings("FutureReturnValueIgnored") // A failure to close needs no handling.
public final class PendingConnection {
  /**
   * How many bytes a peer may send before it is admitted. This is enough for a TLS handshake with a
   * chain of certificates, and one full TLS record after it.
   */
  static final int MAX_BYTES = 32 << 10;

  private final Channel channel;
  private final PeerIdentity peer;
  private final AccessControl control;
  /** Whether the peer's user or address is admitted without a password. */
  private final boolean trusted;

  private final ByteLimit byteLimit = new ByteLimit();
  private boolean hasTls;
  private boolean admitted;

  PendingConnection(Channel channel, PeerIdentity peer, boolean trusted, AccessControl control) {
    this.channel = channel;
    this.peer = peer;
    this.trusted = trusted;
    this.control = control;
    channel.pipeline().addFirst(byteLimit);
  }

  public Channel channel() {
    return channel;
  }

  /** If this peer can never be admitted, returns the reason, worded to be sent to the peer. */
  public Optional<String> refusalReason() {
    return trusted || control.access().acceptsCredentials()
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

  /**
   * Starts TLS for all further bytes, and runs {@code onHandshakeDone} if the handshake succeeds.
   * If the handshake fails, the connection is closed.
   */
  public void startTls(Runnable onHandshakeDone) {
    SslHandler tls = control.access().tls().orElseThrow().newHandler(channel.alloc());
    // Do not wait to flush the TLS close notification. A peer that has stopped reading could
    // otherwise keep a closed connection's memory in use.
    tls.setCloseNotifyFlushTimeoutMillis(1);
    tls.handshakeFuture().addListener(handshake -> {
      if (handshake.isSuccess()) {
        hasTls = true;
        onHandshakeDone.run();
      } else if (handshake.cause() instanceof SSLException failure) {
        // Do not print the message of a NotSslRecordException. It can contain the peer's bytes, and
        // so a password.
        close(
            failure instanceof NotSslRecordException
                ? "it does not use TLS"
                : "its TLS handshake failed: " + Text.reason(failure));
      }
    });
    String first = channel.pipeline().context(byteLimit).name();
    channel.pipeline().addAfter(first, null, new TlsCloseAdapter()).addAfter(first, null, tls);
  }

  /**
   * Admits the connection, which makes the gateway add its normal handlers behind the existing
   * ones. The caller must then remove its own handler, and pass on any bytes that it has not used.
   *
   * @throws IllegalStateException if the peer is refused, or has yet to set up TLS or give the
   *     password
   */
  public void admit() {
    if (refusalReason().isPresent() || needsTls() || needsPassword()) {
      throw new IllegalStateException(peer.description() + " has not earned admission");
    }
    admitted = true;
    channel.pipeline().remove(byteLimit);
    control.admit(this);
  }

  /** Closes the connection, and prints a warning with the reason. */
  public void close(String reason) {
    control.warn("closed the connection of " + peer.description() + ": " + reason);
    channel.close();
  }

  String source() {
    return peer.source();
  }

  /**
   * Closes a pending connection that sends more than {@link #MAX_BYTES}, or whose peer closes its
   * sending side.
   */
  private final class ByteLimit extends ChannelInboundHandlerAdapter {
    private long received;

    @Override
    public void channelRead(ChannelHandlerContext context, Object bytes) {
      received += ((ByteBuf) bytes).readableBytes();
      // Pass the bytes on before checking the limit. The bytes that get the peer admitted may
      // arrive in one read with any number of later bytes.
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

  /**
   * Makes the end of a TLS session look like the end of a TCP connection to later handlers. A close
   * notification becomes a shutdown of the input, and a record that cannot be decoded closes the
   * connection.
   */
  private static final class TlsCloseAdapter extends ChannelInboundHandlerAdapter {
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

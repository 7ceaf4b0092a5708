package dev.tagma.internal.nfs.testing;

import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.Socket;
import java.util.function.UnaryOperator;

/** A TCP connection to a loopback port, which sends and receives RPC records. */
public final class RpcSocket implements UnaryOperator<byte[]>, AutoCloseable {
  private static final int LAST_FRAGMENT = 1 << 31;

  private final Socket socket;
  private final DataInputStream in;

  public RpcSocket(int port) throws IOException {
    this(port, 0);
  }

  /** Connects from the client port {@code fromPort}, or from any free port if that is 0. */
  public RpcSocket(int port, int fromPort) throws IOException {
    InetAddress loopback = InetAddress.getLoopbackAddress();
    socket =
        fromPort == 0 ? new Socket(loopback, port) : new Socket(loopback, port, loopback, fromPort);
    socket.setTcpNoDelay(true);
    in = new DataInputStream(new BufferedInputStream(socket.getInputStream()));
  }

  @Override
  public byte[] apply(byte[] call) {
    try {
      send(call);
      return receive();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  public void send(byte[] record) throws IOException {
    sendRaw(new Xdr().ints(LAST_FRAGMENT | record.length).raw(record).toArray());
  }

  public void sendRaw(byte[] bytes) throws IOException {
    socket.getOutputStream().write(bytes);
  }

  public byte[] receive() throws IOException {
    ByteArrayOutputStream record = new ByteArrayOutputStream();
    int header;
    do {
      header = in.readInt();
      byte[] fragment = new byte[header & ~LAST_FRAGMENT];
      in.readFully(fragment);
      record.writeBytes(fragment);
    } while ((header & LAST_FRAGMENT) == 0);
    return record.toByteArray();
  }

  /** Waits until a reply has begun to arrive, and leaves it unread in the socket. */
  public void awaitUnreadReply() throws IOException {
    while (socket.getInputStream().available() == 0) {
      Thread.onSpinWait();
    }
  }

  /** Closes the connection with a TCP reset. */
  public void reset() throws IOException {
    socket.setSoLinger(true, 0);
    socket.close();
  }

  public int localPort() {
    return socket.getLocalPort();
  }

  public void endOutput() throws IOException {
    socket.shutdownOutput();
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}

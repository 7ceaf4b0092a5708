package dev.tagma.internal.nbd;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;

/**
 * An NBD client for tests, which sends whatever it is told to, valid or not. Its constants come
 * from the NBD specification, and not from the gateway's code.
 */
final class RawNbdClient implements AutoCloseable {
  static final long IHAVEOPT = 0x49484156454F5054L;
  static final int READ = 0;
  static final int WRITE = 1;
  static final int DISC = 2;
  static final int FLUSH = 3;
  static final int TRIM = 4;
  static final int WRITE_ZEROES = 6;

  record OptionReply(int type, ByteBuffer data) {}

  final Socket socket;
  final DataInputStream in;
  final DataOutputStream out;

  RawNbdClient(int port, int flags) throws IOException {
    socket = new Socket(InetAddress.getLoopbackAddress(), port);
    in = new DataInputStream(socket.getInputStream());
    out = new DataOutputStream(new BufferedOutputStream(socket.getOutputStream()));
    assertThat(new String(in.readNBytes(16), UTF_8)).isEqualTo("NBDMAGICIHAVEOPT");
    assertThat(in.readUnsignedShort()).isEqualTo(3);
    out.writeInt(flags);
    out.flush();
  }

  /** Connects, and chooses the default export. */
  static RawNbdClient open(int port) throws IOException {
    RawNbdClient client = new RawNbdClient(port, 3);
    client.option(1, new byte[0]);
    client.in.skipNBytes(10);
    return client;
  }

  void option(int option, byte[] data) throws IOException {
    out.writeLong(IHAVEOPT);
    out.writeInt(option);
    out.writeInt(data.length);
    out.write(data);
    out.flush();
  }

  OptionReply optionReply(int option) throws IOException {
    assertThat(in.readLong()).isEqualTo(0x3e889045565a9L);
    assertThat(in.readInt()).isEqualTo(option);
    return new OptionReply(in.readInt(), ByteBuffer.wrap(in.readNBytes(in.readInt())));
  }

  void command(int flags, int type, long offset, int length, byte... payload) throws IOException {
    out.writeInt(0x25609513);
    out.writeShort(flags);
    out.writeShort(type);
    out.writeLong(42);
    out.writeLong(offset);
    out.writeInt(length);
    out.write(payload);
    out.flush();
  }

  /** Reads a reply's header, and returns its error number, which is 0 for success. */
  int reply() throws IOException {
    assertThat(in.readInt()).isEqualTo(0x67446698);
    int error = in.readInt();
    assertThat(in.readLong()).isEqualTo(42);
    return error;
  }

  int call(int flags, int type, long offset, int length, byte... payload) throws IOException {
    command(flags, type, offset, length, payload);
    return reply();
  }

  boolean isClosedByGateway() {
    try {
      return in.read() < 0;
    } catch (IOException reset) {
      return true;
    }
  }

  @Override
  public void close() throws IOException {
    socket.close();
  }
}

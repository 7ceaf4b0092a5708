package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.TpmStruct;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicInteger;
import tss.tpm.TPM_RC;

/**
 * A proxy socket in front of an emulated TPM, at which a test decides the response to each command.
 * Like a device file, a connection to the proxy stays open while the TPM is reset or serves another
 * connection.
 */
final class TpmProxy implements AutoCloseable {
  /**
   * A test's handler of commands. It returns the response to a command, or throws to break the
   * connection.
   */
  interface Rule {
    byte[] answer(byte[] command) throws IOException;
  }

  private final Path socket;
  private final StandaloneSwtpm emulator;
  private final ServerSocketChannel server;
  private final Thread thread;
  private volatile Rule rule = this::forward;

  TpmProxy(Path socket, StandaloneSwtpm emulator) throws IOException {
    this.socket = socket;
    this.emulator = emulator;
    server = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    server.bind(UnixDomainSocketAddress.of(socket));
    thread = new Thread(this::serve, "relay");
    thread.start();
  }

  /**
   * Returns a response that holds only an error code, in the format of the command's TPM version.
   */
  static byte[] errorResponse(byte[] command, int code) {
    return TpmChannel.command(command[0] == 0 ? 0x00c4 : 0x8001, code, new byte[0]);
  }

  Path socket() {
    return socket;
  }

  void setRule(Rule newRule) {
    rule = newRule;
  }

  /** Forwards a command to the emulated TPM, and returns that TPM's response. */
  byte[] forward(byte[] command) throws IOException {
    try (TpmChannel tpm = emulator.connect()) {
      return tpm.exchange(command);
    }
  }

  /**
   * Forwards all commands from now on, and returns a live count of those that the TPM rejects for a
   * wrong password.
   */
  AtomicInteger countWrongPasswords() {
    AtomicInteger count = new AtomicInteger();
    setRule(command -> {
      byte[] response = forward(command);
      int code = TpmChannel.code(response);
      if (command[0] == 0
          ? code == 1 || code == 29 // TPM_AUTHFAIL and TPM_AUTH2FAIL
          : Tpm2Connection.hasCode(
              new TpmChannel.ErrorResponseException(0, code), TPM_RC.BAD_AUTH, TPM_RC.AUTH_FAIL)) {
        count.incrementAndGet();
      }
      return response;
    });
    return count;
  }

  @Override
  public void close() throws IOException {
    server.close();
    thread.interrupt();
  }

  private void serve() {
    while (server.isOpen()) {
      try (SocketChannel client = server.accept()) {
        DataInputStream in = new DataInputStream(Channels.newInputStream(client));
        while (true) {
          TpmStruct command = new TpmStruct().u16(in.readShort());
          int size = in.readInt();
          command.u32(size).raw(in.readNBytes(size - Short.BYTES - Integer.BYTES));
          client.write(ByteBuffer.wrap(rule.answer(command.toArray())));
        }
      } catch (IOException ended) {
        // The client has disconnected, or the rule has broken the connection. Accept the next one.
      }
    }
  }
}

package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.usig.Struct;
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
 * A socket in front of an emulator, at which a test decides what becomes of each command. Like a
 * device file, it stays open while its TPM is reset or serves someone else.
 */
final class Relay implements AutoCloseable {
  /** Returns the response to a command, or throws to break the connection. */
  interface Rule {
    byte[] answer(byte[] command) throws IOException;
  }

  private final Path socket;
  private final Emulator emulator;
  private final ServerSocketChannel server;
  private final Thread thread;
  private volatile Rule rule = this::pass;

  Relay(Path socket, Emulator emulator) throws IOException {
    this.socket = socket;
    this.emulator = emulator;
    server = ServerSocketChannel.open(StandardProtocolFamily.UNIX);
    server.bind(UnixDomainSocketAddress.of(socket));
    thread = new Thread(this::serve, "relay");
    thread.start();
  }

  /** Returns a response that is only an error code, in the version of its command. */
  static byte[] failure(byte[] command, int code) {
    return TpmChannel.command(command[0] == 0 ? 0x00c4 : 0x8001, code, new byte[0]);
  }

  Path socket() {
    return socket;
  }

  void follow(Rule newRule) {
    rule = newRule;
  }

  /** Returns the emulator's own response. */
  byte[] pass(byte[] command) throws IOException {
    try (TpmChannel tpm = emulator.connect()) {
      return tpm.exchange(command);
    }
  }

  /** Returns a count of the commands, from now on, that the emulator rejects for a password. */
  AtomicInteger countWrongPasswords() {
    AtomicInteger count = new AtomicInteger();
    follow(command -> {
      byte[] response = pass(command);
      int code = TpmChannel.code(response);
      if (command[0] == 0
          ? code == 1 || code == 29 // TPM_AUTHFAIL and TPM_AUTH2FAIL
          : Tpm2.is(new TpmChannel.Failure(0, code), TPM_RC.BAD_AUTH, TPM_RC.AUTH_FAIL)) {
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
          Struct command = new Struct().u16(in.readShort());
          int size = in.readInt();
          command.u32(size).raw(in.readNBytes(size - Short.BYTES - Integer.BYTES));
          client.write(ByteBuffer.wrap(rule.answer(command.toArray())));
        }
      } catch (IOException ended) {
        // The client has gone, or the rule has broken its connection.
      }
    }
  }
}

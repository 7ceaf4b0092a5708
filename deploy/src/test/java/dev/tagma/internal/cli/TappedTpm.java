package dev.tagma.internal.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.daemon.Sockets;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;

/** A TPM 2.0 as a host has it before Tagma comes: an emulator, with a relay for its bus. */
final class TappedTpm implements AutoCloseable {
  static final int CC_GET_SESSION_AUDIT_DIGEST = 0x14d;

  final Path socket;
  final Relay relay;

  private final Shell shell;
  private final Path state;
  private Process emulator;

  TappedTpm(Shell shell, Path state) throws IOException {
    this.shell = shell;
    this.state = Files.createDirectory(state);
    shell.requireFor(UsigBackend.TPM2);
    socket = state.resolve("bus");
    relay = Relay.toTpm(socket, state.resolve("socket"));
    powerOn();
  }

  static int code(byte[] command) {
    return ByteBuffer.wrap(command).getInt(Short.BYTES + Integer.BYTES);
  }

  /** Has it reset between each increment and its signature, which loses that UI. */
  void resetDuringEachUi() {
    AtomicBoolean incremented = new AtomicBoolean();
    relay.tap((command, chip) -> {
      if (code(command) == CC_GET_SESSION_AUDIT_DIGEST && incremented.getAndSet(false)) {
        reset();
      }
      incremented.compareAndSet(false, code(command) == Tpm2Pin.CC_NV_INCREMENT);
      return chip.answer();
    });
  }

  /** Cuts its power, and restores it. */
  synchronized void reset() throws IOException {
    CounterRig.kill(emulator);
    Files.delete(state.resolve("socket"));
    powerOn();
  }

  @Override
  public synchronized void close() throws IOException {
    relay.close();
    CounterRig.kill(emulator);
  }

  private synchronized void powerOn() throws IOException {
    emulator = shell
        .builder(
            "swtpm socket --tpm2 --tpmstate dir=. --server type=unixio,path=socket --flags not-need-init,startup-clear"
                .split(" ", -1))
        .directory(state.toFile())
        .start();
    while (emulator.isAlive()) {
      try (SocketChannel probe = Sockets.connect(state.resolve("socket"))) {
        return;
      } catch (IOException starting) {
        LockSupport.parkNanos(5_000_000);
      }
    }
    throw new IOException(new String(emulator.getErrorStream().readAllBytes(), UTF_8));
  }
}

package dev.tagma.internal.system.counter;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.daemon.UnixSockets;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.locks.LockSupport;

/**
 * An emulated TPM 2.0 that has no counter enrolled yet. Tagma reaches it through a
 * {@link UnixSocketRelay}, which takes the place of its bus, so that a test can intercept its
 * commands.
 */
public final class InterceptableTpm implements AutoCloseable {
  static final int CC_GET_SESSION_AUDIT_DIGEST = 0x14d;

  /** The relay's socket, which Tagma is given as the TPM's address. */
  public final Path socket;

  public final UnixSocketRelay relay;

  private final Shell shell;
  private final Path stateFolder;
  private Process emulator;

  public InterceptableTpm(Shell shell, Path stateFolder) throws IOException {
    this.shell = shell;
    this.stateFolder = Files.createDirectory(stateFolder);
    shell.requireToolsFor(UsigBackend.TPM2);
    socket = stateFolder.resolve("bus");
    relay = UnixSocketRelay.toTpm(socket, stateFolder.resolve("socket"));
    powerOn();
  }

  /** Returns the command code in the header of a TPM command. */
  public static int commandCode(byte[] command) {
    return ByteBuffer.wrap(command).getInt(Short.BYTES + Integer.BYTES);
  }

  /**
   * From now on, resets the TPM between each increment of the counter and the signature that
   * follows. The USIG certificate for that counter value is then lost.
   */
  public void resetDuringEachCertification() {
    AtomicBoolean incremented = new AtomicBoolean();
    relay.setHook((command, tpm) -> {
      if (commandCode(command) == CC_GET_SESSION_AUDIT_DIGEST && incremented.getAndSet(false)) {
        reset();
      }
      incremented.compareAndSet(false, commandCode(command) == Tpm2Pin.CC_NV_INCREMENT);
      return tpm.forward();
    });
  }

  /** Simulates a power cut, by killing the emulator and starting it again with its stored state. */
  synchronized void reset() throws IOException {
    TrustedCounterFixture.killAndWait(emulator);
    Files.delete(stateFolder.resolve("socket"));
    powerOn();
  }

  @Override
  public synchronized void close() throws IOException {
    relay.close();
    TrustedCounterFixture.killAndWait(emulator);
  }

  private synchronized void powerOn() throws IOException {
    emulator = shell
        .processBuilder(
            "swtpm socket --tpm2 --tpmstate dir=. --server type=unixio,path=socket --flags not-need-init,startup-clear"
                .split(" ", -1))
        .directory(stateFolder.toFile())
        .start();
    while (emulator.isAlive()) {
      try (SocketChannel probe = UnixSockets.connect(stateFolder.resolve("socket"))) {
        return;
      } catch (IOException starting) {
        LockSupport.parkNanos(5_000_000);
      }
    }
    throw new IOException(new String(emulator.getErrorStream().readAllBytes(), UTF_8));
  }
}

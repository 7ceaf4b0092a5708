package dev.tagma.internal.usig.tpm;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
import java.io.File;
import java.io.IOException;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * An emulated TPM whose state is in a folder of Tagma's own. It runs while it has its one
 * connection, so it never outlives its driver.
 */
final class Swtpm implements AutoCloseable {
  private static final String SOCKET = "socket";

  /** It guards nothing, since whoever can reach the socket can read the state. */
  private static final String PASSWORD = "tagma";

  private static final long START_MILLIS = 10_000;
  private static final long POLL_NANOS = 5_000_000;

  private final UsigBackend backend;
  private final Path folder;
  private @Nullable Process process;

  Swtpm(UsigBackend backend, Path folder) {
    this.backend = backend;
    this.folder = folder;
  }

  static void checkInstalled() {
    tool("swtpm");
  }

  /** Makes a new TPM, and returns its passwords. One of version 1.2 needs an owner. */
  Passwords create() throws IOException {
    checkInstalled();
    Files.createDirectory(folder);
    if (backend == UsigBackend.TPM2) {
      return Passwords.NONE;
    }
    setUp(folder, "--take-ownership", "--ownerpass", PASSWORD, "--srkpass", PASSWORD);
    Optional<Bytes> password = Optional.of(Bytes.utf8(PASSWORD));
    return new Passwords(password, Optional.empty(), password, Optional.empty());
  }

  /** Manufactures a TPM 1.2 in an empty folder. */
  static void setUp(Path folder, String... options) throws IOException {
    List<String> command = new ArrayList<>(
        List.of(tool("swtpm_setup"), "--tpm-state", ".", "--config", "/dev/null", "--createek"));
    command.addAll(List.of(options));
    Process setup = new ProcessBuilder(command)
        .directory(folder.toFile())
        .redirectErrorStream(true)
        .start();
    String output = new String(setup.getInputStream().readAllBytes(), UTF_8);
    if (setup.onExit().join().exitValue() != 0) {
      throw new Refusal("swtpm_setup failed: " + Text.printable(output.strip()));
    }
  }

  /** Returns the command that serves the TPM in the working folder, on the socket there. */
  static List<String> command(UsigBackend backend) {
    List<String> command = new ArrayList<>(List.of(tool("swtpm"), "socket", "--tpmstate", "dir=."));
    command.addAll(List.of("--server", "type=unixio,path=" + SOCKET));
    command.addAll(List.of("--flags", "not-need-init,startup-clear"));
    if (backend == UsigBackend.TPM2) {
      command.add("--tpm2");
    }
    return command;
  }

  /** Starts it, unless one that never got its connection is waiting. */
  TpmChannel connect() throws IOException {
    close();
    long deadline = Clock.SYSTEM.elapsedMillis() + START_MILLIS;
    while (true) {
      try {
        return TpmChannel.open(folder.resolve(SOCKET));
      } catch (IOException e) {
        if (process == null) {
          start();
        } else if (!process.isAlive() || Clock.SYSTEM.elapsedMillis() > deadline) {
          throw new IOException("swtpm did not start; see " + folder.resolve("swtpm.log"));
        }
        LockSupport.parkNanos(POLL_NANOS);
      }
    }
  }

  /** Waits until it has ended. Its connection must be closed. */
  @Override
  public void close() {
    if (process != null) {
      process
          .onExit()
          .completeOnTimeout(process, START_MILLIS, TimeUnit.MILLISECONDS)
          .join();
      process.destroyForcibly();
      process = null;
    }
  }

  private void start() throws IOException {
    List<String> command = command(backend);
    command.addAll(List.of("--terminate", "--log", "file=swtpm.log,truncate"));
    // Ctrl-C must reach only the driver, which then waits for the UI in hand.
    find("setsid").ifPresent(setsid -> command.add(0, setsid.toString()));
    process = new ProcessBuilder(command)
        .directory(folder.toFile())
        .redirectOutput(Redirect.DISCARD)
        .redirectError(Redirect.INHERIT)
        .start();
  }

  /** Looks for a program on the PATH. */
  static Optional<Path> find(String name) {
    return Stream.of(Objects.toString(System.getenv("PATH"), "").split(File.pathSeparator, -1))
        .map(place -> Path.of(place, name).toAbsolutePath())
        .filter(path -> Files.isRegularFile(path) && Files.isExecutable(path))
        .findFirst();
  }

  private static String tool(String name) {
    return find(name)
        .orElseThrow(() -> new Refusal("an emulated TPM needs '" + name
            + "', which is not on the PATH. Install it with 'apt-get install swtpm swtpm-tools',"
            + " or 'dnf install swtpm swtpm-tools'"))
        .toString();
  }
}

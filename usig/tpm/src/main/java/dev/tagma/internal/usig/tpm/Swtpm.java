package dev.tagma.internal.usig.tpm;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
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
 * An emulated TPM: an swtpm process whose state is in a folder that Tagma manages. The process
 * exits when its one connection closes, so once the TPM driver has connected, the process ends with
 * the driver.
 */
final class Swtpm implements AutoCloseable {
  private static final String SOCKET = "socket";

  /**
   * The password of an emulated TPM 1.2's owner and of its storage root key (SRK). It need not be
   * secret, since whoever can reach the emulator's socket can also read its state.
   */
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
    requireProgram("swtpm");
  }

  /**
   * Creates the state folder of a new TPM, and returns the TPM's passwords. A TPM 1.2 is also given
   * an owner, which an enrolment requires.
   */
  TpmPasswords create() throws IOException {
    checkInstalled();
    Files.createDirectory(folder);
    if (backend == UsigBackend.TPM2) {
      return TpmPasswords.NONE;
    }
    setUp(folder, "--take-ownership", "--ownerpass", PASSWORD, "--srkpass", PASSWORD);
    Optional<Bytes> password = Optional.of(Bytes.utf8(PASSWORD));
    return new TpmPasswords(password, Optional.empty(), password, Optional.empty());
  }

  /** Runs swtpm_setup to create the state of a TPM 1.2 in an empty folder. */
  static void setUp(Path folder, String... options) throws IOException {
    List<String> command = new ArrayList<>(List.of(
        requireProgram("swtpm_setup"), "--tpm-state", ".", "--config", "/dev/null", "--createek"));
    command.addAll(List.of(options));
    Process setup = new ProcessBuilder(command)
        .directory(folder.toFile())
        .redirectErrorStream(true)
        .start();
    String output = new String(setup.getInputStream().readAllBytes(), UTF_8);
    if (setup.onExit().join().exitValue() != 0) {
      throw new CounterRefusedException("swtpm_setup failed: " + Text.printable(output.strip()));
    }
  }

  /**
   * Returns the swtpm command line that serves the TPM whose state is in the working folder, on a
   * socket in that folder.
   */
  static List<String> command(UsigBackend backend) {
    List<String> command =
        new ArrayList<>(List.of(requireProgram("swtpm"), "socket", "--tpmstate", "dir=."));
    command.addAll(List.of("--server", "type=unixio,path=" + SOCKET));
    command.addAll(List.of("--flags", "not-need-init,startup-clear"));
    if (backend == UsigBackend.TPM2) {
      command.add("--tpm2");
    }
    return command;
  }

  /**
   * Connects to the emulator. A new swtpm process is started, unless an earlier one that never got
   * its connection is still listening.
   */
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

  /**
   * Waits for the swtpm process to exit, and kills it if that takes too long. Close the connection
   * first, since that is what makes swtpm exit.
   */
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
    // setsid keeps Ctrl-C from reaching swtpm. Only the driver must get the signal, so that it can
    // finish the USIG certificate in progress.
    findOnPath("setsid").ifPresent(setsid -> command.add(0, setsid.toString()));
    process = new ProcessBuilder(command)
        .directory(folder.toFile())
        .redirectOutput(Redirect.DISCARD)
        .redirectError(Redirect.INHERIT)
        .start();
  }

  /** Looks for a program on the PATH. */
  static Optional<Path> findOnPath(String name) {
    return Stream.of(Objects.toString(System.getenv("PATH"), "").split(File.pathSeparator, -1))
        .map(place -> Path.of(place, name).toAbsolutePath())
        .filter(path -> Files.isRegularFile(path) && Files.isExecutable(path))
        .findFirst();
  }

  private static String requireProgram(String name) {
    return findOnPath(name)
        .orElseThrow(() -> new CounterRefusedException("an emulated TPM needs '" + name
            + "', which is not on the PATH. Install it with 'apt-get install swtpm swtpm-tools',"
            + " or 'dnf install swtpm swtpm-tools'"))
        .toString();
  }
}

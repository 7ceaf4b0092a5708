package dev.tagma.internal.cli.cluster;

import static dev.tagma.internal.error.ConfigException.require;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.tpm.TpmEnrolment;
import dev.tagma.internal.usig.tpm.TpmPasswords;
import dev.tagma.internal.yaml.TextFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/**
 * The {@code tagma enrol} command, which makes a trusted counter on this host and prints its public
 * enrolment file.
 */
@Command(
    name = "enrol",
    aliases = "enroll",
    description =
        "Makes a trusted counter on this host, and prints its public data for 'init --enrolments'.")
public final class EnrolCommand implements Callable<Integer> {
  @Parameters(paramLabel = "FOLDER", description = "A new folder for the counter's secrets.")
  private Path folder = Path.of("");

  @Option(
      names = "--usig",
      required = true,
      paramLabel = "B",
      description = "The back end: daemon, xen, tpm12 or tpm2.")
  private UsigBackend backend = UsigBackend.DAEMON;

  @Option(
      names = "--tpm",
      paramLabel = "PATH",
      description = "The TPM's device file, or a socket of swtpm (default: /dev/tpm0).")
  private @Nullable Path tpm;

  @Option(
      names = "--owner-password-file",
      paramLabel = "FILE",
      description = "The TPM owner's password. It is not stored.")
  private @Nullable Path owner;

  @Option(
      names = "--endorsement-password-file",
      paramLabel = "FILE",
      description = "The password of a TPM 2.0's endorsement hierarchy.")
  private @Nullable Path endorsement;

  @Option(
      names = "--srk-password-file",
      paramLabel = "FILE",
      description = "The password of a TPM 1.2's storage root key.")
  private @Nullable Path srk;

  @Option(
      names = "--key-password-file",
      paramLabel = "FILE",
      description = "A password for the new key and counter (default: a random one).")
  private @Nullable Path key;

  @Override
  public Integer call() throws IOException {
    require(
        backend != UsigBackend.NONSECURE,
        "a nonsecure counter needs no enrolment; choose daemon, xen, tpm12 or tpm2");
    require(
        endorsement == null || backend == UsigBackend.TPM2,
        "only tpm2 has an endorsement password");
    require(srk == null || backend == UsigBackend.TPM12, "only tpm12 has an srk password");
    if (!backend.isTpm()) {
      require(tpm == null && owner == null && key == null, "a daemon has no TPM and no passwords");
      System.out.print(UsigKeys.enrol(backend, folder).text());
      System.err.println("Made a counter in " + folder + ".");
      return 0;
    }
    Path device = Objects.requireNonNullElse(tpm, Path.of("/dev/tpm0"));
    TpmPasswords passwords = new TpmPasswords(
        readPassword(owner), readPassword(endorsement), readPassword(srk), readPassword(key));
    TpmEnrolment made = TpmEnrolment.create(backend, folder, device, passwords);
    System.out.print(made.enrolment().text());
    System.err.printf("Made a counter in %s, with %s of %s.%n", folder, made.tpmObjects(), device);
    return 0;
  }

  /**
   * Returns the first non-empty line of a password file, if a file is given. Passwords are read
   * from files because other users can see a process's command line.
   */
  private static Optional<Bytes> readPassword(@Nullable Path file) {
    return Optional.ofNullable(file)
        .map(path -> TextFile.read(path)
            .lines()
            .filter(line -> !line.isEmpty())
            .findFirst()
            .orElse(""))
        .map(Bytes::utf8);
  }
}

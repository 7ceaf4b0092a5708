package dev.tagma.internal.cli.option;

import static dev.tagma.internal.error.ConfigException.require;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.yaml.EnumNames;
import dev.tagma.internal.yaml.TextFile;
import java.nio.file.Path;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that say in which TPM a new trusted counter is made, and with which passwords. */
public final class TpmOptions {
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

  @Option(
      names = "--emulate-tpm",
      description =
          "Emulates the TPM in the counter's folder, with swtpm. That is for trials, and stops no intruder.")
  private boolean emulate;

  /** Checks these options against a back end, reads the passwords, and returns the request. */
  public EnrolmentRequest request(UsigBackend backend) {
    require(
        endorsement == null || backend == UsigBackend.TPM2,
        "only tpm2 has an endorsement password");
    require(srk == null || backend == UsigBackend.TPM12, "only tpm12 has an srk password");
    boolean namesTpm =
        tpm != null || owner != null || endorsement != null || srk != null || key != null;
    require(
        backend.isTpm() || !(namesTpm || emulate),
        "a " + EnumNames.of(backend) + " counter has no TPM and no passwords");
    require(!(emulate && namesTpm), "--emulate-tpm takes no --tpm and no passwords");
    return new EnrolmentRequest(
        backend,
        backend.isTpm() && !emulate
            ? Objects.requireNonNullElse(tpm, Path.of("/dev/tpm0")).toAbsolutePath()
            : null,
        readPassword(owner),
        readPassword(endorsement),
        readPassword(srk),
        readPassword(key));
  }

  /**
   * Returns the first non-empty line of a password file, if a file is given. Passwords are read
   * from files because other users can see a process's command line.
   */
  private static @Nullable Bytes readPassword(@Nullable Path file) {
    return file == null
        ? null
        : Bytes.utf8(TextFile.read(file)
            .lines()
            .filter(line -> !line.isEmpty())
            .findFirst()
            .orElse(""));
  }
}

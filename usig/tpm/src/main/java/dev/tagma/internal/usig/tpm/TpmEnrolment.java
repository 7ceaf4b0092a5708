package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.Enrolment;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;

/**
 * The result of enrolling a new trusted counter in a TPM, with the methods that carry out such an
 * enrolment.
 *
 * @param tpmObjects a description, for the operator, of the objects that the enrolment added to the
 *     TPM
 */
public record TpmEnrolment(Enrolment enrolment, String tpmObjects) {
  /**
   * The result of the enroller for one TPM version, which also has the secret credentials that the
   * driver needs.
   */
  record EnrollerResult(Enrolment enrolment, TpmCredentials credentials, String tpmObjects) {}

  /**
   * Enrols a counter in the TPM at a device file or socket, and creates the counter's folder at
   * {@code path}. If the enrolment fails, it removes the folder and whatever it added to the TPM.
   */
  public static TpmEnrolment create(
      UsigBackend backend, Path path, Path tpm, TpmPasswords passwords) throws IOException {
    try (TpmChannel channel = TpmChannel.open(tpm);
        EnrolmentRollback rollback = new EnrolmentRollback()) {
      TpmEnrolment enrolment = CounterFolder.create(
          path,
          folder -> enrolInto(folder, backend, channel, Optional.of(tpm), passwords, rollback));
      // Only now is the folder synced. Without the folder, nobody could use the TPM's new objects.
      rollback.keepAll();
      return enrolment;
    }
  }

  /** Returns whether a TPM's path is a socket of swtpm, and not a device file. */
  public static boolean isEmulator(Path tpm) throws IOException {
    return TpmChannel.isSocket(tpm);
  }

  /** Creates a counter's folder with a new emulated TPM in it, and enrols a counter in that TPM. */
  public static TpmEnrolment emulate(UsigBackend backend, Path path) throws IOException {
    return CounterFolder.create(path, folder -> {
      try (Swtpm emulator = TpmSettings.emulator(path, backend)) {
        TpmPasswords passwords = emulator.create();
        try (TpmChannel channel = emulator.connect()) {
          // The rollback is never run, because a failure deletes the emulated TPM with the folder.
          return enrolInto(
              folder, backend, channel, Optional.empty(), passwords, new EnrolmentRollback());
        }
      }
    });
  }

  private static TpmEnrolment enrolInto(
      CounterFolder folder,
      UsigBackend backend,
      TpmChannel channel,
      Optional<Path> tpm,
      TpmPasswords passwords,
      EnrolmentRollback rollback)
      throws IOException {
    EnrollerResult result = backend == UsigBackend.TPM2
        ? Tpm2Enroller.enrol(new Tpm2Connection(channel), passwords, rollback)
        : new Tpm12Enroller(new Tpm12Connection(channel), passwords).enrol(rollback);
    folder.writeEnrolment(result.enrolment());
    folder.write(
        TpmSettings.FILE,
        new TpmSettings(tpm, result.enrolment().pin(), result.credentials()).text());
    return new TpmEnrolment(result.enrolment(), result.tpmObjects());
  }
}

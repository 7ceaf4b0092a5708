package dev.tagma.internal.cli.option;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.Enrolment;
import dev.tagma.internal.usig.UsigKeys;
import dev.tagma.internal.usig.tpm.TpmEnrolment;
import dev.tagma.internal.usig.tpm.TpmPasswords;
import dev.tagma.internal.yaml.EnumNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * The kind of trusted counter that an operator has asked for, with the passwords that its TPM
 * needs.
 *
 * @param tpm the TPM's device file or socket. It is null for a back end without a TPM, and for a
 *     TPM that is to be emulated in the counter's folder
 */
public record EnrolmentRequest(
    UsigBackend backend,
    @Nullable Path tpm,
    @Nullable Bytes ownerPassword,
    @Nullable Bytes endorsementPassword,
    @Nullable Bytes srkPassword,
    @Nullable Bytes keyPassword) {
  /** Makes the counter in a new folder, and tells the operator what that has added to a TPM. */
  public Enrolment enrol(Path folder) throws IOException {
    if (!backend.isTpm()) {
      return UsigKeys.enrol(backend, folder);
    }
    if (tpm == null) {
      return TpmEnrolment.emulate(backend, folder).enrolment();
    }
    TpmEnrolment made = TpmEnrolment.create(
        backend,
        folder,
        tpm,
        new TpmPasswords(
            Optional.ofNullable(ownerPassword),
            Optional.ofNullable(endorsementPassword),
            Optional.ofNullable(srkPassword),
            Optional.ofNullable(keyPassword)));
    System.err.println("The counter uses " + made.tpmObjects() + " of " + tpm + ".");
    return made.enrolment();
  }

  /** Returns whether the counter's TPM is an emulator: one in its folder, or swtpm at a socket. */
  public boolean emulatesTpm() throws IOException {
    return backend.isTpm() && (tpm == null || (Files.exists(tpm) && TpmEnrolment.isEmulator(tpm)));
  }

  /** Returns the back end and the place of the TPM, in words. */
  public String kind() {
    return EnumNames.of(backend)
        + (!backend.isTpm() ? "" : tpm == null ? " in an emulator" : " in " + tpm);
  }

  /** Returns {@link #kind}, so that no password is ever printed. */
  @Override
  public String toString() {
    return kind();
  }
}

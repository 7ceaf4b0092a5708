package dev.tagma.internal.usig.tpm;

import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.CounterFolder;
import dev.tagma.internal.usig.Enrolment;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Optional;

/**
 * A new counter in a TPM.
 *
 * @param holdings what it takes up there, in words
 */
public record TpmEnrolment(Enrolment enrolment, String holdings) {
  /** What an enroller made. */
  record Made(Enrolment enrolment, TpmAccess access, String holdings) {}

  /**
   * Makes a counter in a device file's or a socket's TPM, and its folder, or else changes nothing.
   */
  public static TpmEnrolment create(UsigBackend backend, Path path, Path tpm, Passwords passwords)
      throws IOException {
    return CounterFolder.create(
        path, folder -> fill(folder, backend, TpmChannel.open(tpm), Optional.of(tpm), passwords));
  }

  /** Makes a counter's folder with a new emulator in it. */
  public static TpmEnrolment emulate(UsigBackend backend, Path path) throws IOException {
    return CounterFolder.create(path, folder -> {
      try (Swtpm emulator = TpmSettings.emulator(path, backend)) {
        Passwords passwords = emulator.create();
        return fill(folder, backend, emulator.connect(), Optional.empty(), passwords);
      }
    });
  }

  private static TpmEnrolment fill(
      CounterFolder folder,
      UsigBackend backend,
      TpmChannel channel,
      Optional<Path> tpm,
      Passwords passwords)
      throws IOException {
    try (channel;
        Undo undo = new Undo()) {
      Made made = backend == UsigBackend.TPM2
          ? Tpm2Enroller.enrol(new Tpm2(channel), passwords, undo)
          : new Tpm12Enroller(new Tpm12(channel), passwords).enrol(undo);
      folder.publish(made.enrolment());
      folder.write(
          TpmSettings.FILE, new TpmSettings(tpm, made.enrolment().pin(), made.access()).text());
      undo.keepAll();
      return new TpmEnrolment(made.enrolment(), made.holdings());
    }
  }
}

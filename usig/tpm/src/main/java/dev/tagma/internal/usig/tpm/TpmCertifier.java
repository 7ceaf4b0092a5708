package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.daemon.Certifier;
import dev.tagma.internal.usig.daemon.Refusal;
import dev.tagma.internal.util.Text;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Certifies with a TPM, and connects to it again after any failure. A TPM cannot repeat a UI, so
 * one whose value is ahead of the last stored UI has lost one for good.
 */
public final class TpmCertifier implements Certifier {
  private static final String REMEDY = "Keep this replica stopped: it counts as one of the f faulty"
      + " ones, until 'tagma admin replace-replica' has given it a new counter from 'tagma enrol'";

  private final TpmSettings settings;
  private final Swtpm emulator;
  private @Nullable TpmChannel channel;
  private @Nullable Chip chip;

  /** Once set, the TPM is left alone: a few more tries of a wrong password would lock it. */
  private @Nullable Refusal refusal;

  public TpmCertifier(Path folder) {
    settings = TpmSettings.read(folder);
    emulator = TpmSettings.emulator(folder, settings.pin().backend());
    if (settings.tpm().isEmpty()) {
      Swtpm.checkInstalled();
    }
  }

  public static boolean isIn(Path folder) {
    return Files.exists(folder.resolve(TpmSettings.FILE));
  }

  static Refusal gone() {
    return new Refusal(
        "the TPM no longer has this key and counter; it was cleared or replaced. " + REMEDY);
  }

  @Override
  public byte[] identity() {
    return settings.pin().key().toByteArray();
  }

  @Override
  public boolean isEmulated() {
    return channel == null || channel.isSocket();
  }

  @Override
  public void check(long lastValue) throws IOException {
    long spent = withChip(Chip::spent);
    if (spent > lastValue) {
      throw lost(lastValue + 1);
    }
    if (spent < lastValue) {
      throw new Refusal(
          "the TPM's counter has gone back from %s to %s, as only an emulator's can. %s"
              .formatted(lastValue, spent, REMEDY));
    }
  }

  @Override
  public byte[] certify(long value, byte[] subject) throws IOException {
    check(value - 1);
    return withChip(open -> {
      byte[] certificate = open.certify(subject);
      if (!open.verifier().verify(value, subject, Bytes.of(certificate))) {
        throw lost(value);
      }
      return certificate;
    });
  }

  @Override
  public boolean verify(byte[] name, long value, byte[] subject, byte[] certificate) {
    return false;
  }

  @Override
  public void close() throws IOException {
    disconnect();
    emulator.close();
  }

  private interface Use<T> {
    T of(Chip chip) throws IOException;
  }

  private <T> T withChip(Use<T> use) throws IOException {
    if (refusal != null) {
      throw refusal;
    }
    try {
      if (chip == null) {
        chip = connect();
      }
      return use.of(chip);
    } catch (IOException e) {
      disconnect();
      throw new IOException("its TPM fails: " + Text.reason(e));
    } catch (Refusal e) {
      refusal = e;
      disconnect();
      throw e;
    } catch (RuntimeException e) {
      disconnect();
      throw new IOException("its TPM's answer makes no sense: " + Text.reason(e), e);
    }
  }

  private Chip connect() throws IOException {
    channel = settings.tpm().isEmpty()
        ? emulator.connect()
        : TpmChannel.open(settings.tpm().get());
    Bytes pin = settings.pin().key();
    return settings.pin().backend() == UsigBackend.TPM2
        ? new Tpm2Chip(new Tpm2(channel), Tpm2Pin.parse(pin), settings.access())
        : new Tpm12Chip(new Tpm12(channel), Tpm12Pin.parse(pin), settings.access());
  }

  private void disconnect() throws IOException {
    try (TpmChannel open = channel) {
      channel = null;
      chip = null;
    }
  }

  private static Refusal lost(long value) {
    return new Refusal("UI " + value + " is lost: the TPM was reset, or its driver died, between"
        + " the increment and the stored signature. " + REMEDY);
  }
}

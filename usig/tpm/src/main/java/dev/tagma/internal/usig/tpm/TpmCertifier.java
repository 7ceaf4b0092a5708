package dev.tagma.internal.usig.tpm;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.usig.Tpm12Pin;
import dev.tagma.internal.usig.Tpm2Pin;
import dev.tagma.internal.usig.daemon.Certifier;
import dev.tagma.internal.usig.daemon.CounterRefusedException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * The core of the TPM driver: a {@link Certifier} that makes proofs with a TPM, and reconnects to
 * the TPM after a temporary failure. A TPM cannot make the same USIG certificate twice. So if the
 * TPM's counter is ahead of the last stored certificate, a certificate is lost for good, and this
 * class refuses to continue.
 */
public final class TpmCertifier implements Certifier {
  private static final String REMEDY = "Keep this replica stopped: it counts as one of the f faulty"
      + " ones, until 'tagma admin replace-replica' has given it a new counter from 'tagma enrol'";

  private final TpmSettings settings;
  private final Swtpm emulator;
  private @Nullable TpmChannel channel;
  private @Nullable TpmCounter counter;

  /**
   * The first permanent failure, which every later call throws again without touching the TPM. A
   * few more tries of a wrong password would lock the TPM.
   */
  private @Nullable CounterRefusedException permanentFailure;

  public TpmCertifier(Path folder) {
    settings = TpmSettings.read(folder);
    emulator = TpmSettings.emulator(folder, settings.pin().backend());
    if (settings.tpm().isEmpty()) {
      Swtpm.checkInstalled();
    }
  }

  /** Returns whether a counter folder belongs to a counter in a TPM. */
  public static boolean isTpmFolder(Path folder) {
    return Files.exists(folder.resolve(TpmSettings.FILE));
  }

  static CounterRefusedException clearedOrReplaced() {
    return new CounterRefusedException(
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
  public void checkCanContinueAfter(long lastValue) throws IOException {
    long currentValue = withCounter(TpmCounter::currentValue);
    if (currentValue > lastValue) {
      throw certificateLost(lastValue + 1);
    }
    if (currentValue < lastValue) {
      throw new CounterRefusedException(
          "the TPM's counter has gone back from %s to %s, as only an emulator's can. %s"
              .formatted(lastValue, currentValue, REMEDY));
    }
  }

  @Override
  public byte[] certify(long value, byte[] subject) throws IOException {
    checkCanContinueAfter(value - 1);
    return withCounter(open -> {
      byte[] proof = open.certify(subject);
      if (!open.verifier().verify(value, subject, Bytes.of(proof))) {
        throw certificateLost(value);
      }
      return proof;
    });
  }

  @Override
  public boolean verify(byte[] name, long value, byte[] subject, byte[] proof) {
    return false;
  }

  @Override
  public void close() throws IOException {
    disconnect();
    emulator.close();
  }

  private interface CounterAction<T> {
    T run(TpmCounter counter) throws IOException;
  }

  private <T> T withCounter(CounterAction<T> action) throws IOException {
    if (permanentFailure != null) {
      throw permanentFailure;
    }
    try {
      if (counter == null) {
        counter = connect();
      }
      return action.run(counter);
    } catch (IOException e) {
      disconnect();
      throw new IOException("its TPM fails: " + Text.reason(e));
    } catch (CounterRefusedException e) {
      permanentFailure = e;
      disconnect();
      throw e;
    } catch (RuntimeException e) {
      disconnect();
      throw new IOException("its TPM's answer makes no sense: " + Text.reason(e), e);
    }
  }

  private TpmCounter connect() throws IOException {
    channel = settings.tpm().isEmpty()
        ? emulator.connect()
        : TpmChannel.open(settings.tpm().get());
    Bytes pin = settings.pin().key();
    return settings.pin().backend() == UsigBackend.TPM2
        ? new Tpm2Counter(new Tpm2Connection(channel), Tpm2Pin.parse(pin), settings.credentials())
        : new Tpm12Counter(
            new Tpm12Connection(channel), Tpm12Pin.parse(pin), settings.credentials());
  }

  private void disconnect() throws IOException {
    try (TpmChannel open = channel) {
      channel = null;
      counter = null;
    }
  }

  private static CounterRefusedException certificateLost(long value) {
    return new CounterRefusedException(
        "USIG certificate " + value + " is lost: the TPM was reset, or its driver died, between"
            + " the increment and the stored signature. " + REMEDY);
  }
}

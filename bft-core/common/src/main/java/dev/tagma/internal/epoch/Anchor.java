package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.util.HexFormat;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The number of an epoch and the hash of its configuration, as one line of text that a watchdog
 * keeps out of an intruder's reach.
 *
 * <p>Without an anchor, an intruder who rewrote a replica's {@code cluster.yaml} and
 * {@code epochs/} could name its own keys and service there, and so survive a recovery. The anchor
 * stands in for the read-only memory in section 5.1 of the PBFT paper (Castro and Liskov, 2002).
 */
public record Anchor(long epoch, String hash) {
  private static final String FORMAT = "1";
  private static final Pattern TEXT = Pattern.compile(FORMAT + ":([0-9]{1,10}):([0-9a-f]{64})");

  public static Anchor of(ClusterConfig cluster) {
    return new Anchor(
        cluster.epoch(),
        HexFormat.of()
            .formatHex(Digest.of(new Encoder().value(cluster).optional(cluster.initialCheckpoint()))
                .encode()));
  }

  public static Anchor parse(String typed) {
    Matcher parts = TEXT.matcher(typed.strip().toLowerCase(Locale.ROOT));
    ConfigException.require(
        parts.matches(), "'" + Text.printable(typed) + "' is not what 'tagma anchor' prints");
    return new Anchor(Long.parseLong(parts.group(1)), parts.group(2));
  }

  /**
   * Throws {@link ConfigException} unless a chain contains this anchor's epoch unchanged, and valid
   * epoch certificates lead from there to the chain's current epoch.
   */
  public void check(EpochChain epochs) {
    String advice = ". Copy " + ClusterFile.NAME + " and " + EpochFolder.NAME
        + "/ from another member's folder";
    ConfigException.require(
        epochs.first().epoch() <= epoch
            && epoch <= epochs.number()
            && of(epochs.configAt(epoch)).equals(this),
        "the folder's epochs do not pass through the anchor's, which is " + epoch + advice);
    EpochChain proven = EpochChain.of(epochs.configAt(epoch));
    try {
      for (EpochCertificate certificate : epochs.certificatesSince(epoch)) {
        proven = proven.append(certificate, Ed25519Signatures.fastest());
      }
    } catch (MalformedException e) {
      throw new ConfigException("the folder's epochs are forged: " + e.getMessage() + advice, e);
    }
    ConfigException.require(
        of(proven.current()).equals(of(epochs.current())),
        "the folder's last epoch is forged" + advice);
  }

  @Override
  public String toString() {
    return FORMAT + ":" + epoch + ":" + hash;
  }
}

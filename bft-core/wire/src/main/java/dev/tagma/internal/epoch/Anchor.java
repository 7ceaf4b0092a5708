package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.util.HexFormat;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * An epoch's configuration in one line, to be kept out of an intruder's reach. One who could
 * rewrite a replica's epochs could name keys and a service of its own, and so outlast a recovery.
 */
public record Anchor(long epoch, String hash) {
  private static final String FORMAT = "1";
  private static final Pattern TEXT = Pattern.compile(FORMAT + ":([0-9]{1,10}):([0-9a-f]{64})");

  public static Anchor of(Cluster cluster) {
    return new Anchor(
        cluster.epoch(),
        HexFormat.of()
            .formatHex(Digest.of(new Encoder().value(cluster).optional(cluster.origin()))
                .encode()));
  }

  public static Anchor parse(String typed) {
    Matcher parts = TEXT.matcher(typed.strip().toLowerCase(Locale.ROOT));
    ConfigException.require(
        parts.matches(), "'" + Text.printable(typed) + "' is not what 'tagma anchor' prints");
    return new Anchor(Long.parseLong(parts.group(1)), parts.group(2));
  }

  /** Throws unless epochs pass through this one, and every later step is signed. */
  public void check(Epochs epochs) {
    String advice = ". Copy " + ClusterFile.NAME + " and " + EpochFolder.NAME
        + "/ from another member's folder";
    ConfigException.require(
        epochs.first().epoch() <= epoch
            && epoch <= epochs.number()
            && of(epochs.at(epoch)).equals(this),
        "the folder's epochs do not pass through the anchor's, which is " + epoch + advice);
    Epochs proven = Epochs.of(epochs.at(epoch));
    try {
      for (Handover handover : epochs.since(epoch)) {
        proven = proven.then(handover, Ed25519Signatures.fastest());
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

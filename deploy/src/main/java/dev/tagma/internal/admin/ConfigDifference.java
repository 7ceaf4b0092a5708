package dev.tagma.internal.admin;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Address;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.yaml.EnumNames;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Describes what a configuration change does, as one phrase for each difference. Keys and hashes
 * are shown whole, as the public-key files and {@code sha256sum} show them. It compares the
 * configurations themselves, so a proposer cannot hide a difference or word it.
 */
public final class ConfigDifference {
  private final ClusterConfig old;
  private final ClusterConfig next;
  private final List<String> phrases = new ArrayList<>();

  private ConfigDifference(ClusterConfig old, ClusterConfig next) {
    this.old = old;
    this.next = next;
  }

  /** Returns the differences that a valid change makes to a configuration. */
  public static List<String> describe(ClusterConfig old, ConfigChange change) {
    return describe(old, change, replica -> false);
  }

  /**
   * Returns the differences, and also the keys of each replica that {@code setsKeys} accepts, even
   * if the replica has them now. It may have others by the time that the change is made.
   */
  static List<String> describe(
      ClusterConfig old, ConfigChange change, Predicate<ReplicaId> setsKeys) {
    ConfigDifference difference = new ConfigDifference(old, change.applyTo(old));
    difference.compareSettings();
    for (int i = 0; i < Math.max(old.size(), change.members().size()); i++) {
      ReplicaId replica = new ReplicaId(i);
      if (i < change.members().size()) {
        difference.compareReplica(
            replica, change.members().get(i).address(), setsKeys.test(replica));
      } else {
        difference.phrases.add("removes " + replica);
      }
    }
    difference.compareClients();
    difference.compareUnlimitedClients();
    return difference.phrases;
  }

  /** Returns a phrase such as "2 of 3 admins (ann, bo, cy)". */
  public static String threshold(ClusterConfig cluster) {
    return "%s of %s (%s)"
        .formatted(
            cluster.approvalsNeeded(),
            Text.count(cluster.admins().size(), "admin"),
            ClientId.names(cluster.admins()));
  }

  /** Returns the names of the clients that reach all keys without a prefix, or "none". */
  public static String unlimitedClients(ClusterConfig cluster) {
    List<ClientId> unlimited = cluster.unlimitedClients().stream()
        .sorted(Comparator.comparing(ClientId::name))
        .toList();
    return unlimited.isEmpty() ? "none" : "(" + ClientId.names(unlimited) + ")";
  }

  private void compareSettings() {
    compare("the approvals that are needed", ConfigDifference::threshold);
    compare("the rule for the threshold", cluster -> cluster.rules().approvals().thresholdText());
    compare("proposal-seconds", cluster -> cluster.rules().approvals().proposalSeconds());
    compare("the execution version", cluster -> cluster.rules().version());
    compare("the protocol", cluster -> EnumNames.of(cluster.protocol()));
    compare("f", ClusterConfig::f);
    compare("the number of witnesses", ClusterConfig::witnesses);
    compare("the service", cluster -> quote(cluster.service().name()));
    compare(
        "the SHA-256 of the service's jar",
        cluster -> cluster.service().jar().map(Digest::toString).orElse("none"));
    compare("the form of the trusted counters", cluster -> EnumNames.of(cluster.usigForm()));
    compare("checkpoint-slots", cluster -> cluster.checkpointInterval().slots());
    compare("checkpoint-bytes", cluster -> cluster.checkpointInterval().bytes());
    compare("call-steps", cluster -> cluster.rules().budget().steps());
    compare("call-depth", cluster -> cluster.rules().budget().depth());
    compare("call-allocated-bytes", cluster -> cluster.rules().budget().allocatedBytes());
    compare("call-read-bytes", cluster -> cluster.rules().budget().readBytes());
    compare("call-millis", cluster -> cluster.rules().budget().millis());
  }

  private void compare(String what, Function<ClusterConfig, Object> setting) {
    Object before = setting.apply(old);
    Object after = setting.apply(next);
    if (!before.equals(after)) {
      phrases.add("changes " + what + " from " + before + " to " + after);
    }
  }

  /**
   * Compares a replica that is in the next configuration. An address that the change names is shown
   * even if this host already knows the replica by it, since other hosts may not.
   */
  private void compareReplica(ReplicaId replica, Optional<Address> address, boolean setsKeys) {
    ClusterConfig.Member after = next.member(replica);
    if (replica.index() >= old.size()) {
      phrases.add("adds %s at %s, with %s, and %s"
          .formatted(replica, after.address(), keys(after.keys()), counter(after.usig())));
      return;
    }
    ClusterConfig.Member before = old.member(replica);
    address.ifPresent(
        moved -> phrases.add("moves " + replica + " from " + before.address() + " to " + moved));
    if (setsKeys || !before.keys().equals(after.keys())) {
      phrases.add("gives " + replica + " " + keys(after.keys()));
    }
    if (!Arrays.equals(before.usig().encode(), after.usig().encode())) {
      phrases.add("replaces the %s counter of %s by %s"
          .formatted(EnumNames.of(before.usig().backend()), replica, counter(after.usig())));
    }
  }

  private void compareClients() {
    old.clientsByName().stream()
        .filter(client -> !next.clients().containsKey(client.id()))
        .forEach(client -> phrases.add("revokes " + client.id() + ", which has " + access(client)));
    for (ClusterConfig.Client after : next.clientsByName()) {
      ClusterConfig.Client before = old.clients().get(after.id());
      if (before == null) {
        phrases.add(
            "adds " + after.id() + " with " + access(after) + ", and " + keys(after.keys()));
        continue;
      }
      if (before.role() != after.role() || !before.keyPrefixes().equals(after.keyPrefixes())) {
        phrases.add("changes " + after.id() + " from " + access(before) + " to " + access(after));
      }
      if (!before.keys().equals(after.keys())) {
        phrases.add("gives " + after.id() + " " + keys(after.keys()));
      }
    }
  }

  /**
   * Says who reaches all keys of a shared store, which can change for a client that is not named.
   */
  private void compareUnlimitedClients() {
    if (old.hasKeyPrefixes() || next.hasKeyPrefixes()) {
      compare(
          "the clients that reach all keys without a prefix", ConfigDifference::unlimitedClients);
    }
  }

  /** Returns a client's role and key prefixes, in words. */
  public static String access(ClusterConfig.Client client) {
    return "the role " + EnumNames.of(client.role())
        + (client.keyPrefixes().isEmpty()
            ? " and no key prefixes"
            : client.keyPrefixes().stream()
                .map(prefix -> quote(prefix.toUtf8()) + (prefix.isEmpty() ? " (all keys)" : ""))
                .collect(Collectors.joining(", ", " and the key prefixes ", "")));
  }

  /** Quotes text in ASCII, so that no invisible or look-alike character can disguise it. */
  public static String quote(String text) {
    return text.chars()
        .mapToObj(c -> c < 0x7f && c != '"' && c != '\\'
            ? Character.toString(c)
            : "\\u" + HexFormat.of().toHexDigits((char) c))
        .collect(Collectors.joining("", "\"", "\""));
  }

  private static String keys(PublicKeys keys) {
    return "the signing-key " + hex(keys.signing()) + " and the tls-key " + keys.tls();
  }

  private static String counter(UsigPin pin) {
    return "a %s counter with usig-millis %s and the usig-key %s"
        .formatted(EnumNames.of(pin.backend()), pin.millis(), hex(pin.key()));
  }

  private static String hex(Bytes bytes) {
    return HexFormat.of().formatHex(bytes.toByteArray());
  }
}

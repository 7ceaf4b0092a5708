package dev.tagma.internal.epoch;

import static java.util.Objects.requireNonNull;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.PublicKeys;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.RetiredReplicaId;
import dev.tagma.internal.cluster.UsigPin;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.collect.GrowingSet;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.crypto.SignatureDomain;
import dev.tagma.internal.crypto.Signatures;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The chain of a cluster's configurations: a first configuration that is taken on trust, and the
 * epoch certificates that lead from it to the current one. Immutable.
 */
public final class EpochChain {
  private final ClusterConfig first;

  /** The newest certificate, or null if the chain has only its first epoch. */
  private final @Nullable Node last;

  private final Optional<ClusterConfig> previous;
  private final ClusterConfig current;
  /** Every TLS key that a replica or client has had in any epoch of the chain. */
  private final GrowingSet<Digest> tlsKeys;

  /**
   * A node in a linked list of epoch certificates, newest first, so that a longer chain shares the
   * nodes of a shorter one. The certificate is kept encoded, which takes less heap.
   */
  private static final class Node {
    final @Nullable Node before;
    final long epoch;
    final byte[] encoded;

    Node(@Nullable Node before, EpochCertificate certificate) {
      this.before = before;
      epoch = certificate.closing().change().epoch();
      encoded = certificate.encode();
    }

    EpochCertificate certificate() {
      return Decoder.decode(encoded, EpochCertificate::read);
    }
  }

  private EpochChain(
      ClusterConfig first,
      @Nullable Node last,
      Optional<ClusterConfig> previous,
      ClusterConfig current,
      GrowingSet<Digest> tlsKeys) {
    this.first = first;
    this.last = last;
    this.previous = previous;
    this.current = current;
    this.tlsKeys = tlsKeys;
  }

  public static EpochChain of(ClusterConfig first) {
    return new EpochChain(
        first,
        null,
        Optional.empty(),
        first,
        new GrowingSet<Digest>()
            .with(first.keys().values().stream().map(PublicKeys::tls).toList()));
  }

  /**
   * Returns a complete encoding of a configuration. Unlike {@link ClusterConfig#writeTo}, it
   * includes the addresses and the initial checkpoint.
   */
  public static Encodable fullEncoding(ClusterConfig cluster) {
    return out -> out.raw(cluster.id())
        .value(ConfigChange.fromScratch(cluster))
        .optional(cluster.initialCheckpoint());
  }

  /** Reads a configuration that {@link #fullEncoding} has encoded. */
  public static ClusterConfig readFullEncoding(Decoder in) {
    Bytes id = in.raw(ClusterConfig.ID_BYTES);
    ClusterConfig cluster = ConfigChange.read(in).build(id, List.of(), Map.of());
    return in.optional(CheckpointId::read).map(cluster::withInitialCheckpoint).orElse(cluster);
  }

  public ClusterConfig first() {
    return first;
  }

  public ClusterConfig current() {
    return current;
  }

  public Optional<ClusterConfig> previous() {
    return previous;
  }

  /** Returns the number of the current epoch. */
  public long number() {
    return current.epoch();
  }

  /**
   * Verifies an epoch certificate, and returns this chain extended by the epoch that it begins.
   *
   * @throws MalformedException if fewer than f+1 replicas of the current epoch have signed the
   *     certificate
   */
  public EpochChain append(EpochCertificate certificate, Signatures scheme) {
    MalformedException.require(
        Signature.hasFPlusOneSigners(
            certificate.signatures(),
            scheme,
            current,
            SignatureDomain.HANDOVER,
            certificate.closing()),
        "f+1 replicas of epoch " + number() + " have not signed its end");
    return new EpochChain(
        first,
        new Node(last, certificate),
        Optional.of(current),
        certificate.applyTo(current),
        tlsKeys.with(tlsKeysIn(certificate)));
  }

  /**
   * Returns this chain extended up to a later epoch, without verifying signatures. Every
   * certificate must have passed {@link #append} before.
   *
   * @param certificateOf returns the certificate that begins a given epoch
   */
  EpochChain appendTrusted(long epoch, LongFunction<EpochCertificate> certificateOf) {
    if (epoch == number()) {
      return this;
    }
    Node node = last;
    Set<Digest> keys = new HashSet<>();
    for (long next = number() + 1; next <= epoch; next++) {
      EpochCertificate certificate = certificateOf.apply(next);
      node = new Node(node, certificate);
      keys.addAll(tlsKeysIn(certificate));
    }
    ClusterConfig before =
        applyAll(current, certificatesBetween(requireNonNull(node).before, number()));
    return new EpochChain(
        first, node, Optional.of(before), node.certificate().applyTo(before), tlsKeys.with(keys));
  }

  /**
   * Returns this chain with its current configuration replaced by this host's copy, which has the
   * host's own addresses for the members.
   */
  EpochChain withLocalAddresses(ClusterConfig local) {
    return new EpochChain(first, last, previous, local, tlsKeys);
  }

  /**
   * Returns the certificates that lead from an epoch to the current one, the oldest first. The list
   * is empty if that epoch is before the chain's first.
   */
  public List<EpochCertificate> certificatesSince(long epoch) {
    return epoch < first.epoch() ? List.of() : certificatesBetween(last, epoch);
  }

  /** Returns the configuration of an epoch, which must be in this chain. */
  public ClusterConfig configAt(long epoch) {
    if (epoch == number()) {
      return current;
    }
    return epoch == number() - 1
        ? previous.orElseThrow()
        : applyAll(
            first, certificatesSince(first.epoch()).subList(0, (int) (epoch - first.epoch())));
  }

  /**
   * Returns the configuration of the latest epoch in which a replica had the given signing key, if
   * there is such an epoch.
   */
  public Optional<ClusterConfig> lastWithSigningKey(ReplicaId replica, Bytes signingKey) {
    for (Node node = last; node != null; node = node.before) {
      List<ConfigChange.Member> members = node.certificate().closing().change().members();
      if (replica.index() < members.size()
          && members.get(replica.index()).keys().signing().equals(signingKey)) {
        return Optional.of(configAt(node.epoch));
      }
    }
    return Optional.of(first)
        .filter(cluster -> replica.index() < cluster.size()
            && cluster.member(replica).keys().signing().equals(signingKey));
  }

  /** Returns whether any change after the given epoch has given a replica a new address. */
  public boolean hasMoved(ReplicaId replica, long epoch) {
    return certificatesSince(epoch).stream()
        .flatMap(certificate -> certificate.closing().change().members().stream()
            .skip(replica.index())
            .limit(1))
        .anyMatch(member -> member.address().isPresent());
  }

  /**
   * Returns the keys of those replicas of the previous epoch that the current epoch has left out or
   * given other keys.
   */
  public Map<RetiredReplicaId, PublicKeys> retired() {
    Map<RetiredReplicaId, PublicKeys> retired = new LinkedHashMap<>();
    previous.stream()
        .flatMap(cluster -> cluster.members().stream())
        .filter(member -> !member.keys().equals(current.keysOf(member.id())))
        .forEach(member -> retired.put(new RetiredReplicaId(member.id()), member.keys()));
    return retired;
  }

  /** Returns whether any epoch of this chain has pinned a counter with the same key. */
  public boolean hasPinnedCounter(UsigPin pin) {
    return Stream.concat(
            first.members().stream().map(ClusterConfig.Member::usig),
            certificatesSince(first.epoch()).stream()
                .flatMap(certificate -> certificate.closing().change().members().stream())
                .map(ConfigChange.Member::usig))
        .anyMatch(known -> known.key().equals(pin.key()));
  }

  /**
   * Returns whether the TLS key with the given hash has belonged to a replica or a client in any
   * epoch of this chain.
   */
  public boolean hasKnownTlsKey(Digest tlsKey) {
    return tlsKeys.contains(tlsKey);
  }

  private static List<Digest> tlsKeysIn(EpochCertificate certificate) {
    ConfigChange change = certificate.closing().change();
    return Stream.concat(
            change.members().stream().map(ConfigChange.Member::keys),
            change.addedClients().stream().map(ClusterConfig.Client::keys))
        .map(PublicKeys::tls)
        .toList();
  }

  /**
   * Returns the certificates that lead from {@code epoch} up to the node {@code upTo}, the oldest
   * first. The list decodes a certificate each time that it is asked for one.
   */
  private static List<EpochCertificate> certificatesBetween(@Nullable Node upTo, long epoch) {
    List<Node> nodes = new ArrayList<>();
    for (Node node = upTo; node != null && node.epoch > epoch; node = node.before) {
      nodes.add(node);
    }
    return new AbstractList<>() {
      @Override
      public EpochCertificate get(int index) {
        return nodes.get(nodes.size() - 1 - index).certificate();
      }

      @Override
      public int size() {
        return nodes.size();
      }
    };
  }

  /**
   * Returns the configuration that results from applying certificates that are known to be valid.
   * It copies the map of clients once, and not for each epoch.
   */
  private static ClusterConfig applyAll(ClusterConfig from, List<EpochCertificate> certificates) {
    if (certificates.isEmpty()) {
      return from;
    }
    List<ClusterConfig.Member> members = from.members();
    Map<ClientId, ClusterConfig.Client> clients = new HashMap<>(from.clients());
    for (EpochCertificate certificate : certificates.subList(0, certificates.size() - 1)) {
      members = certificate.closing().change().applyToMembers(members);
      certificate.closing().change().applyToClients(clients);
    }
    EpochCertificate.Closing closing = certificates.get(certificates.size() - 1).closing();
    return closing
        .change()
        .build(from.id(), members, clients)
        .withInitialCheckpoint(closing.checkpoint());
  }
}

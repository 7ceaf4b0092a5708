package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.ProofOfMisbehaviour;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.ProviderStatement;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntConsumer;
import java.util.random.RandomGenerator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * An audit, which checks that the providers hold every object of some snapshots, and can repair
 * what is missing. It follows SafeStore (Kotla, 2008), section 5.4.1 and appendix C, but the
 * auditor is always the owner.
 *
 * <p>A provider that signs statements is challenged for every object, so it must either read the
 * object or sign a false answer. A random sample of the objects is spot-checked: after the provider
 * has answered for such an object, the object is fetched and the answer is checked against it.
 *
 * <p>An S3 bucket cannot be challenged. It is asked for each object's expiry instead, and the
 * sample is fetched and checked against its hashes.
 */
public final class Audit {
  /** The most proofs of misbehaviour that one audit keeps against one provider. */
  private static final int MAX_PROOFS = 10;

  /** What can be wrong with an object at a provider. */
  public enum Fault {
    /**
     * The provider could not be reached, refused, or gave a malformed answer. It may still have the
     * object.
     */
    UNANSWERED,
    /**
     * The provider says that it lacks the object, or a provider that does not sign failed the spot
     * check.
     */
    LOST,
    /** The provider has the object, but will not keep it as long as a snapshot needs it. */
    EXPIRES_EARLY,
    /**
     * The provider signed that it has the object, but the spot check found its answer or its bytes
     * false.
     */
    FALSE_ANSWER
  }

  /** What an audit found at one provider. */
  public static final class ProviderFindings {
    /** How many objects the provider should hold. */
    public long objects;
    /** How many objects were chosen for a spot check. */
    public long sampled;

    public long repaired;
    public final Map<Fault, Long> faults = new EnumMap<>(Fault.class);
    public final List<ProofOfMisbehaviour> proofs = new ArrayList<>();

    /** How many objects have not yet been considered for the sample. */
    private long objectsLeft;

    private long samplesLeft;

    /**
     * Whether an object that was sent as a repair could not be read back. The provider is then sent
     * no more objects.
     */
    private volatile boolean failedReadBack;

    public long faultCount() {
      return faults.values().stream().mapToLong(Long::longValue).sum();
    }
  }

  /**
   * The result of an audit.
   *
   * @param snapshots how many snapshots were audited
   * @param unreadable an error message for each snapshot whose manifest could not be read
   * @param unrestorable how many packs cannot be restored just now, because too few providers
   *     answer and have their shards
   */
  public record Report(
      int snapshots, List<ProviderFindings> providers, List<String> unreadable, long unrestorable) {
    /**
     * Returns whether some provider has more faults than were repaired, not counting objects for
     * which it merely failed to answer.
     */
    public boolean foundDamage() {
      return providers.stream()
          .anyMatch(found -> found.faultCount()
              > found.repaired + found.faults.getOrDefault(Fault.UNANSWERED, 0L));
    }

    /**
     * Returns whether every snapshot can be restored, and every fault that was found has been
     * repaired.
     */
    public boolean isSound() {
      return unreadable.isEmpty()
          && unrestorable == 0
          && providers.stream().allMatch(found -> found.faultCount() == found.repaired);
    }
  }

  /**
   * A pack that the providers must hold, and the latest expiry among the snapshots that need it.
   */
  private record RequiredPack(Pack.WithReceipts stored, long expiry) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.value(stored).number(expiry);
    }
  }

  private final ProviderSet providers;
  private final RandomGenerator random;
  private final boolean withRepair;
  private final ScratchSpace.Table<RequiredPack> requiredPacks;
  private final List<ProviderFindings> findings;
  private final AtomicLong unrestorable = new AtomicLong();
  private long packCount;
  private long packsStarted;

  /**
   * Creates an audit, which can be run once.
   *
   * @param random chooses the challenges and the samples, so no provider may be able to predict it
   * @param withRepair whether to repair the faults that are found
   */
  public Audit(
      ProviderSet providers, ScratchSpace scratch, RandomGenerator random, boolean withRepair) {
    this.providers = providers;
    this.random = random;
    this.withRepair = withRepair;
    requiredPacks =
        scratch.newTable(in -> new RequiredPack(Pack.WithReceipts.read(in), in.number()));
    findings =
        Stream.generate(ProviderFindings::new).limit(providers.members().size()).toList();
  }

  /**
   * Audits the snapshots. Call it only once.
   *
   * @param percent the percentage of each provider's objects to spot-check. The count is rounded
   *     up, so 1% of 250 objects is 3
   * @param progress is told the percentage of packs that have been started
   */
  public Report run(List<SnapshotCatalog.Snapshot> snapshots, double percent, IntConsumer progress)
      throws IOException {
    List<String> unreadable = new ArrayList<>();
    for (SnapshotCatalog.Snapshot snapshot : snapshots) {
      // Cap the expiry at the providers' limit. Otherwise a forged snapshot could list true packs
      // with an absurd expiry, and providers would refuse to take repairs of them.
      long expiry = Math.min(
          snapshot.record().expiry(), providers.now() + ArchiveTime.MAX_DAYS * ArchiveTime.DAY);
      addRequiredPack(
          new RequiredPack(new Pack.WithReceipts(snapshot.recordPack(), Map.of()), expiry));
      try {
        SnapshotManifest.forEach(
            providers,
            snapshot.record().manifest(),
            stored -> addRequiredPack(new RequiredPack(stored, expiry)));
      } catch (IOException e) {
        unreadable.add("snapshot " + snapshot.id() + ": " + e.getMessage());
      }
    }
    for (ProviderFindings found : findings) {
      found.objectsLeft = found.objects;
      found.samplesLeft = (long) Math.ceil(found.objects * percent / 100);
    }
    try (BoundedTaskRunner tasks = new BoundedTaskRunner(BoundedTaskRunner.LARGE_TASK_LIMIT)) {
      requiredPacks.forEach(required -> {
        Set<Integer> sampled = providers.providerIndices(required.stored().pack()).stream()
            .filter(this::drawForSample)
            .collect(Collectors.toSet());
        byte[] nonce = new byte[Digest.BYTES];
        random.nextBytes(nonce);
        tasks.start(() -> auditPack(required, Digest.of(nonce), sampled));
        progress.accept((int) (100 * packsStarted++ / packCount));
      });
      tasks.await();
    }
    return new Report(snapshots.size(), findings, unreadable, unrestorable.get());
  }

  /**
   * Adds a pack to be audited. If several snapshots list the pack, the latest expiry counts, and
   * for each provider the validly signed receipt that lasts longest. Packs are keyed by the hash of
   * their description, because a forged snapshot could give another pack the same id.
   */
  private void addRequiredPack(RequiredPack required) throws IOException {
    Bytes key = Digest.of(required.stored().pack().encode()).toBytes();
    Optional<RequiredPack> known = requiredPacks.get(key);
    if (known.isEmpty()) {
      packCount++;
      providers
          .providerIndices(required.stored().pack())
          .forEach(index -> findings.get(index).objects++);
    }
    Pack pack = required.stored().pack();
    Map<Integer, ProviderStatement> receipts =
        new TreeMap<>(known.map(other -> other.stored().receipts()).orElse(Map.of()));
    required.stored().receipts().forEach((index, receipt) -> {
      ProviderStatement old = receipts.get(index);
      if (index < findings.size()
          && (old == null || old.expiry() < receipt.expiry())
          && providers.isSigned(index, pack.name(index), receipt)) {
        receipts.put(index, receipt);
      }
    });
    requiredPacks.put(
        key,
        new RequiredPack(
            new Pack.WithReceipts(pack, receipts),
            Math.max(required.expiry(), known.map(RequiredPack::expiry).orElse(0L))));
  }

  /**
   * Decides whether a provider's next object is in the sample, with the chance {@code samplesLeft /
   * objectsLeft}. This is selection sampling, which makes every sample of the right size equally
   * likely.
   */
  private boolean drawForSample(int index) {
    ProviderFindings found = findings.get(index);
    boolean drawn = random.nextLong(found.objectsLeft--) < found.samplesLeft;
    if (drawn) {
      found.samplesLeft--;
      found.sampled++;
    }
    return drawn;
  }

  /**
   * Checks every provider's shard of one pack, records the faults and their proofs, and repairs the
   * faults if that was asked for.
   *
   * @param sampled the providers whose shards are spot-checked
   */
  private void auditPack(RequiredPack required, Digest challenge, Set<Integer> sampled) {
    Pack pack = required.stored().pack();
    Map<Integer, ShardFault> faults = new TreeMap<>();
    for (int index : providers.providerIndices(pack)) {
      checkShard(index, required, challenge, sampled.contains(index))
          .ifPresent(shardFault -> faults.put(index, shardFault));
    }
    long shardsHeld = providers.providerIndices(pack).size()
        - faults.values().stream()
            .filter(shardFault -> shardFault.fault() != Fault.EXPIRES_EARLY)
            .count();
    boolean needsShards = faults.values().stream()
        .anyMatch(shardFault ->
            shardFault.mayBeFalseAnswer() || (withRepair && shardFault.fault() == Fault.LOST));
    Optional<List<byte[]>> shards = needsShards ? tryRebuildShards(pack) : Optional.empty();
    if (needsShards ? shards.isEmpty() : shardsHeld < pack.coding().m()) {
      unrestorable.incrementAndGet();
    }
    faults.forEach((index, shardFault) -> {
      Optional<byte[]> shard = shards.map(all -> all.get(index));
      Optional<ProofOfMisbehaviour> proof = buildProof(index, required, shardFault, shard);
      recordFault(
          findings.get(index),
          shardFault.fault(),
          proof,
          withRepair && repair(index, required, shardFault.fault(), shard));
    });
  }

  /** A fault of one shard, with the provider's signed answer to the challenge if it gave one. */
  private record ShardFault(Fault fault, Optional<ProviderStatement> answer) {
    /**
     * Returns whether the provider signed that it has the object, and then failed the spot check.
     * The true bytes, rebuilt from the other shards, may prove that answer false.
     */
    boolean mayBeFalseAnswer() {
      return fault != Fault.EXPIRES_EARLY
          && answer.flatMap(ProviderStatement::response).isPresent();
    }
  }

  /**
   * Challenges one provider for its shard, or asks for the shard's expiry if the provider does not
   * sign statements. Then spot-checks the shard if it is in the sample. Returns empty if nothing is
   * wrong.
   */
  private Optional<ShardFault> checkShard(
      int index, RequiredPack required, Digest challenge, boolean sampled) {
    ObjectName name = required.stored().pack().name(index);
    boolean signs = providers.members().get(index).signingKey().isPresent();
    Optional<ProviderStatement> answer = signs
        ? providers.tryCall(
            index,
            provider -> provider
                .challenge(name, challenge)
                .filter(statement -> providers.isSigned(index, name, statement)
                    && providers.isFresh(statement)
                    && (statement.admitsLoss()
                        || statement
                            .response()
                            .filter(response -> response.challenge().equals(challenge))
                            .isPresent()))
                .orElseThrow(() -> new Provider.RefusedException(
                    "its answer to a challenge is malformed, or its clock is wrong")))
        : Optional.empty();
    Optional<Long> expiry = signs
        ? answer.map(ProviderStatement::expiry)
        : providers.tryCall(index, provider -> provider.expiry(name));
    if (expiry.isEmpty() || expiry.get() == 0) {
      return Optional.of(new ShardFault(expiry.isEmpty() ? Fault.UNANSWERED : Fault.LOST, answer));
    }
    Optional<Boolean> passed = !sampled
        ? Optional.of(true)
        : providers.tryCall(
            index,
            provider -> provider
                .read(name)
                .filter(name::matches)
                .filter(bytes -> !signs
                    || answer
                        .flatMap(ProviderStatement::response)
                        .equals(Optional.of(
                            ProviderStatement.ChallengeResponse.compute(challenge, bytes))))
                .isPresent());
    if (!passed.orElse(false)) {
      return Optional.of(new ShardFault(
          passed.isEmpty() ? Fault.UNANSWERED : signs ? Fault.FALSE_ANSWER : Fault.LOST, answer));
    }
    return expiry.get() < required.expiry()
        ? Optional.of(new ShardFault(Fault.EXPIRES_EARLY, answer))
        : Optional.empty();
  }

  private Optional<List<byte[]>> tryRebuildShards(Pack pack) {
    try {
      return Optional.of(providers.rebuildShards(pack));
    } catch (IOException tooFew) {
      return Optional.empty();
    }
  }

  /** Returns a proof of misbehaviour, if the provider's signed statements amount to one. */
  private Optional<ProofOfMisbehaviour> buildProof(
      int index, RequiredPack required, ShardFault shardFault, Optional<byte[]> shard) {
    return shardFault
        .answer()
        .map(answer -> new ProofOfMisbehaviour(
            providers.members().get(index).signingKey().orElseThrow(),
            new ProviderStatement.Subject(
                providers.key.ownerId(), required.stored().pack().name(index)),
            answer,
            Optional.ofNullable(required.stored().receipts().get(index)),
            shard.filter(unused -> !answer.admitsLoss()).map(Bytes::of).orElse(Bytes.EMPTY)))
        .filter(proof -> proof.provenMisbehaviour().isPresent());
  }

  /**
   * Repairs one fault, and returns whether that succeeded. A shard that is sent again is also read
   * back, because a dishonest provider can sign a receipt and store nothing.
   */
  private boolean repair(int index, RequiredPack required, Fault fault, Optional<byte[]> shard) {
    ObjectName name = required.stored().pack().name(index);
    return switch (fault) {
      case UNANSWERED -> false;
      case EXPIRES_EARLY ->
        providers
                .tryCall(
                    index, provider -> provider.extend(name, required.expiry()).expiry())
                .orElse(0L)
            >= required.expiry();
      case LOST, FALSE_ANSWER ->
        shard.isPresent() && resend(index, name, shard.get(), required.expiry());
    };
  }

  /**
   * Sends a shard again, and returns whether it can be read back. After one failed read the
   * provider is sent no more, because each copy in a bucket stays locked and paid for even if it
   * cannot be read.
   */
  private boolean resend(int index, ObjectName name, byte[] bytes, long expiry) {
    ProviderFindings found = findings.get(index);
    if (found.failedReadBack || providers.write(index, name, bytes, expiry).isEmpty()) {
      return false;
    }
    boolean isReadable = providers.read(index, name).isPresent();
    if (!isReadable) {
      found.failedReadBack = true;
      providers.warn(providers.members().get(index).label()
          + " does not give back what it was just sent, and is sent nothing more");
    }
    return isReadable;
  }

  private synchronized void recordFault(
      ProviderFindings found, Fault fault, Optional<ProofOfMisbehaviour> proof, boolean repaired) {
    found.faults.merge(fault, 1L, Long::sum);
    found.repaired += repaired ? 1 : 0;
    proof.filter(unused -> found.proofs.size() < MAX_PROOFS).ifPresent(found.proofs::add);
  }
}

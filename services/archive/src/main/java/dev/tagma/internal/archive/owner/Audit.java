package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Proof;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.archive.Times;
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
 * Checks that providers hold every shard of every snapshot, and can mend what they do not.
 *
 * <p>A provider that signs is challenged for every object, and so must read it or lie in writing.
 * Only then is a random sample fetched, and its answers for those checked. A provider that cannot
 * be challenged is asked how long it keeps each object, and the sample is read.
 */
public final class Audit {
  /** So many proofs against one provider are enough. */
  private static final int MAX_PROOFS = 10;

  /** What can be wrong with an object. */
  public enum Fault {
    UNANSWERED,
    LOST,
    EXPIRES_EARLY,
    /** It claimed the object, and its answer or its bytes were false. */
    LIED
  }

  /** What was found at one provider. */
  public static final class Findings {
    public long objects;
    public long sampled;
    public long mended;
    public final Map<Fault, Long> faults = new EnumMap<>(Fault.class);
    public final List<Proof> proofs = new ArrayList<>();

    private long undrawn;
    private long samplesLeft;

    /** Whether what it was sent could not be read back. It is then sent nothing more. */
    private volatile boolean keepsNothing;

    public long faulty() {
      return faults.values().stream().mapToLong(Long::longValue).sum();
    }
  }

  /**
   * What was found.
   *
   * @param unreadable the snapshots whose lists of packs are lost
   * @param unrecoverable how many packs too few providers have
   */
  public record Report(
      int snapshots, List<Findings> providers, List<String> unreadable, long unrecoverable) {
    /** Returns whether a provider was seen to lack anything, as opposed to not answering. */
    public boolean foundDamage() {
      return providers.stream()
          .anyMatch(found ->
              found.faulty() > found.mended + found.faults.getOrDefault(Fault.UNANSWERED, 0L));
    }

    public boolean isSound() {
      return unreadable.isEmpty()
          && unrecoverable == 0
          && providers.stream().allMatch(found -> found.faulty() == found.mended);
    }
  }

  /** A pack, and until when some snapshot needs it. */
  private record Duty(Pack.Kept kept, long expiry) implements Encodable {
    @Override
    public void writeTo(Encoder out) {
      out.value(kept).number(expiry);
    }
  }

  private final Panel panel;
  private final RandomGenerator random;
  private final boolean mends;
  private final Scratch.Table<Duty> duties;
  private final List<Findings> findings;
  private final AtomicLong unrecoverable = new AtomicLong();
  private long packs;
  private long begun;

  /** Makes one whose random numbers no provider may be able to foresee. */
  public Audit(Panel panel, Scratch scratch, RandomGenerator random, boolean mends) {
    this.panel = panel;
    this.random = random;
    this.mends = mends;
    duties = scratch.newTable(in -> new Duty(Pack.Kept.read(in), in.number()));
    findings = Stream.generate(Findings::new).limit(panel.members().size()).toList();
  }

  /** Runs once, and fetches so many percent of each provider's objects, rounded up. */
  public Report run(List<Snapshots.Snapshot> snapshots, double percent, IntConsumer progress)
      throws IOException {
    List<String> unreadable = new ArrayList<>();
    for (Snapshots.Snapshot snapshot : snapshots) {
      // A forged snapshot must not make providers refuse the mending of packs that it lists.
      long expiry = Math.min(snapshot.record().expiry(), panel.now() + Times.MAX_DAYS * Times.DAY);
      add(new Duty(new Pack.Kept(snapshot.stored(), Map.of()), expiry));
      try {
        Manifest.forEach(panel, snapshot.record().manifest(), kept -> add(new Duty(kept, expiry)));
      } catch (IOException e) {
        unreadable.add("snapshot " + snapshot.id() + ": " + e.getMessage());
      }
    }
    for (Findings found : findings) {
      found.undrawn = found.objects;
      found.samplesLeft = (long) Math.ceil(found.objects * percent / 100);
    }
    try (Tasks tasks = new Tasks(Tasks.LARGE)) {
      duties.forEach(duty -> {
        Set<Integer> sampled = panel.indices(duty.kept().pack()).stream()
            .filter(this::draw)
            .collect(Collectors.toSet());
        byte[] nonce = new byte[Digest.BYTES];
        random.nextBytes(nonce);
        tasks.start(() -> examine(duty, Digest.of(nonce), sampled));
        progress.accept((int) (100 * begun++ / packs));
      });
      tasks.await();
    }
    return new Report(snapshots.size(), findings, unreadable, unrecoverable.get());
  }

  /** The key is the pack's hash, not its id, which a forged snapshot could use for another. */
  private void add(Duty duty) throws IOException {
    Bytes key = Digest.of(duty.kept().pack().encode()).toBytes();
    Optional<Duty> known = duties.get(key);
    if (known.isEmpty()) {
      packs++;
      panel.indices(duty.kept().pack()).forEach(index -> findings.get(index).objects++);
    }
    Pack pack = duty.kept().pack();
    Map<Integer, Statement> receipts =
        new TreeMap<>(known.map(other -> other.kept().receipts()).orElse(Map.of()));
    duty.kept().receipts().forEach((index, receipt) -> {
      Statement old = receipts.get(index);
      if (index < findings.size()
          && (old == null || old.expiry() < receipt.expiry())
          && panel.isSigned(index, pack.name(index), receipt)) {
        receipts.put(index, receipt);
      }
    });
    duties.put(
        key,
        new Duty(
            new Pack.Kept(pack, receipts),
            Math.max(duty.expiry(), known.map(Duty::expiry).orElse(0L))));
  }

  /** Selection sampling, which makes every sample of the right size equally likely. */
  private boolean draw(int index) {
    Findings found = findings.get(index);
    boolean drawn = random.nextLong(found.undrawn--) < found.samplesLeft;
    if (drawn) {
      found.samplesLeft--;
      found.sampled++;
    }
    return drawn;
  }

  private void examine(Duty duty, Digest challenge, Set<Integer> sampled) {
    Pack pack = duty.kept().pack();
    Map<Integer, Verdict> faults = new TreeMap<>();
    for (int index : panel.indices(pack)) {
      check(index, duty, challenge, sampled.contains(index))
          .ifPresent(verdict -> faults.put(index, verdict));
    }
    long sound = panel.indices(pack).size()
        - faults.values().stream()
            .filter(verdict -> verdict.fault() != Fault.EXPIRES_EARLY)
            .count();
    boolean needsShards = faults.values().stream()
        .anyMatch(verdict -> verdict.isSuspect() || (mends && verdict.fault() == Fault.LOST));
    Optional<List<byte[]>> shards = needsShards ? shards(pack) : Optional.empty();
    if (needsShards ? shards.isEmpty() : sound < pack.stripe().m()) {
      unrecoverable.incrementAndGet();
    }
    faults.forEach((index, verdict) -> {
      Optional<byte[]> shard = shards.map(all -> all.get(index));
      Optional<Proof> proof = proof(index, duty, verdict, shard);
      record(
          findings.get(index),
          verdict.fault(),
          proof,
          mends && mend(index, duty, verdict.fault(), shard));
    });
  }

  private record Verdict(Fault fault, Optional<Statement> answer) {
    /**
     * Returns whether it claimed the object and did not show it, so that the true bytes may convict
     * it.
     */
    boolean isSuspect() {
      return fault != Fault.EXPIRES_EARLY && answer.flatMap(Statement::response).isPresent();
    }
  }

  private Optional<Verdict> check(int index, Duty duty, Digest challenge, boolean sampled) {
    Name name = duty.kept().pack().name(index);
    boolean signs = panel.members().get(index).signingKey().isPresent();
    Optional<Statement> answer = signs
        ? panel.ask(
            index,
            provider -> provider
                .challenge(name, challenge)
                .filter(said -> panel.isSigned(index, name, said)
                    && panel.isFresh(said)
                    && (said.admitsLoss()
                        || said.response()
                            .filter(response -> response.challenge().equals(challenge))
                            .isPresent()))
                .orElseThrow(() -> new Provider.Refusal(
                    "its answer to a challenge is malformed, or its clock is wrong")))
        : Optional.empty();
    Optional<Long> expiry =
        signs ? answer.map(Statement::expiry) : panel.ask(index, provider -> provider.expiry(name));
    if (expiry.isEmpty() || expiry.get() == 0) {
      return Optional.of(new Verdict(expiry.isEmpty() ? Fault.UNANSWERED : Fault.LOST, answer));
    }
    Optional<Boolean> isTrue = !sampled
        ? Optional.of(true)
        : panel.ask(
            index,
            provider -> provider
                .read(name)
                .filter(name::names)
                .filter(bytes -> !signs
                    || answer
                        .flatMap(Statement::response)
                        .equals(Optional.of(Statement.Response.to(challenge, bytes))))
                .isPresent());
    if (!isTrue.orElse(false)) {
      return Optional.of(new Verdict(
          isTrue.isEmpty() ? Fault.UNANSWERED : signs ? Fault.LIED : Fault.LOST, answer));
    }
    return expiry.get() < duty.expiry()
        ? Optional.of(new Verdict(Fault.EXPIRES_EARLY, answer))
        : Optional.empty();
  }

  private Optional<List<byte[]>> shards(Pack pack) {
    try {
      return Optional.of(panel.shards(pack));
    } catch (IOException tooFew) {
      return Optional.empty();
    }
  }

  private Optional<Proof> proof(int index, Duty duty, Verdict verdict, Optional<byte[]> shard) {
    return verdict
        .answer()
        .map(answer -> new Proof(
            panel.members().get(index).signingKey().orElseThrow(),
            new Statement.Subject(panel.key.owner(), duty.kept().pack().name(index)),
            answer,
            Optional.ofNullable(duty.kept().receipts().get(index)),
            shard.filter(unused -> !answer.admitsLoss()).map(Bytes::of).orElse(Bytes.EMPTY)))
        .filter(proof -> proof.verdict().isPresent());
  }

  /** What was written is read back, since a liar gives receipts freely. */
  private boolean mend(int index, Duty duty, Fault fault, Optional<byte[]> shard) {
    Name name = duty.kept().pack().name(index);
    return switch (fault) {
      case UNANSWERED -> false;
      case EXPIRES_EARLY ->
        panel
                .ask(index, provider -> provider.extend(name, duty.expiry()).expiry())
                .orElse(0L)
            >= duty.expiry();
      case LOST, LIED -> shard.isPresent() && resend(index, name, shard.get(), duty.expiry());
    };
  }

  /** Each copy that a bucket is sent stays locked and paid for, whether or not it can be read. */
  private boolean resend(int index, Name name, byte[] bytes, long expiry) {
    Findings found = findings.get(index);
    if (found.keepsNothing || panel.write(index, name, bytes, expiry).isEmpty()) {
      return false;
    }
    boolean isKept = panel.read(index, name).isPresent();
    if (!isKept) {
      found.keepsNothing = true;
      panel.warn(panel.members().get(index).label()
          + " does not give back what it was just sent, and is sent nothing more");
    }
    return isKept;
  }

  private synchronized void record(
      Findings found, Fault fault, Optional<Proof> proof, boolean mended) {
    found.faults.merge(fault, 1L, Long::sum);
    found.mended += mended ? 1 : 0;
    proof.filter(unused -> found.proofs.size() < MAX_PROOFS).ifPresent(found.proofs::add);
  }
}

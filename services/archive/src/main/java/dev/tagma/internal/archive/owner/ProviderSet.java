package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.ArchiveTime;
import dev.tagma.internal.archive.ErasureCoding;
import dev.tagma.internal.archive.ObjectName;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.ProviderStatement;
import dev.tagma.internal.archive.remote.ProviderConfig;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.io.Closeable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * All of an owner's providers, with the operations that store, extend and fetch packs across them.
 * No provider is trusted: bytes are checked against their hashes, and statements against their
 * signatures. Thread-safe.
 *
 * <p>A call that fails quickly is retried if the provider was up until then. A provider that still
 * fails is reported, and is skipped for a while, which is its <i>backoff</i>. If the others do not
 * suffice for a pack, the operation waits up to 5 minutes for the provider, unless it has never
 * answered.
 */
public final class ProviderSet implements Closeable {
  /** The pause before each retry of a failed call, as after a dropped connection. */
  private static final List<Long> RETRY_PAUSES_MILLIS = List.of(250L, 2_000L);

  /**
   * A call that fails after more than this time has probably timed out, so it is not retried at
   * once.
   */
  private static final long QUICK_FAILURE_MILLIS = 20_000;

  private static final long MAX_PAUSE_MILLIS = 16_000;

  /**
   * One provider of the set.
   *
   * @param label how messages name the provider
   * @param signingKey its public key, or empty if it does not sign statements
   */
  public record Member(String label, Provider provider, Optional<Bytes> signingKey) {}

  /** A call to one provider. */
  public interface Call<T> {
    T on(Provider provider) throws IOException;
  }

  /**
   * A call that is made to several providers. It returns empty for a provider that lacks the
   * object.
   */
  private interface PerProviderCall<T> {
    Optional<T> on(int index, Provider provider) throws IOException;
  }

  final ArchiveKey key;
  final Clock clock;

  private final List<Member> members;
  private final List<Optional<Signatures.Verifier>> verifiers;
  /** How many providers suffice to restore a newly stored pack. */
  private final int need;

  private final Consumer<String> warnings;
  private final LongConsumer pause;
  private final OutageTracker outages;

  /** The last error of each provider that has had one, by provider index. */
  private final Map<Integer, String> lastErrors = new ConcurrentSkipListMap<>();
  /**
   * How long each provider's last read took, so that fetches prefer fast providers. Whole seconds
   * make similar providers tie. Ties go to the lowest indices, whose shards are plain slices of the
   * pack and need no decoding.
   */
  private final Map<Integer, Long> readSeconds = new ConcurrentHashMap<>();

  private final LongAdder sentBytes = new LongAdder();
  /** Whether the warning about waiting for providers has been given. */
  private final AtomicBoolean hasWaited = new AtomicBoolean();

  /**
   * Creates a set of providers that are already open.
   *
   * @param need how many providers suffice to restore a newly stored pack
   * @param pause sleeps for the given milliseconds between attempts
   */
  public ProviderSet(
      ArchiveKey key,
      List<Member> members,
      int need,
      Clock clock,
      LongConsumer pause,
      Consumer<String> warnings) {
    this.pause = pause;
    outages = new OutageTracker(clock);
    this.key = key;
    this.members = members;
    this.need = need;
    this.clock = clock;
    this.warnings = warnings;
    verifiers = members.stream()
        .map(member -> member.signingKey().map(Ed25519Signatures.fastest()::verifier))
        .toList();
  }

  public static ProviderSet open(OwnerFolder folder, Consumer<String> warnings) {
    List<Member> members = new ArrayList<>();
    for (ProviderConfig config : folder.providerConfigs()) {
      int index = members.size();
      members.add(new Member(
          "provider " + index + " (" + config + ")",
          config.open(index, folder.key().tls(), folder.timeout()),
          config.signingKey()));
    }
    return new ProviderSet(
        folder.key(),
        members,
        folder.need(),
        Clock.SYSTEM,
        millis -> LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(millis)),
        warnings);
  }

  public ArchiveKey key() {
    return key;
  }

  public Clock clock() {
    return clock;
  }

  public long now() {
    return ArchiveTime.now(clock);
  }

  public List<Member> members() {
    return members;
  }

  /**
   * Returns how many providers may be lost or dishonest without any loss of data: their number
   * minus {@code need}.
   */
  int maxFaulty() {
    return members.size() - need;
  }

  /** Sleeps before a retry. */
  public void pause(long millis) {
    pause.accept(millis);
  }

  public void warn(String warning) {
    warnings.accept(warning);
  }

  /**
   * Returns the total size of the objects that have been sent to all providers. Every attempt
   * counts, even one that failed.
   */
  public long sentBytes() {
    return sentBytes.sum();
  }

  /**
   * Returns whether any provider has failed a call, refused one, or not returned an object that it
   * was asked for.
   */
  public boolean hadErrors() {
    return !lastErrors.isEmpty();
  }

  /**
   * Makes a call to one provider, with retries. Returns empty if the call fails or is refused, if
   * the provider is in its backoff after a failure, or if no provider has this index.
   */
  public <T> Optional<T> tryCall(int index, Call<T> call) {
    if (index >= members.size() || outages.isInBackoff(index)) {
      return Optional.empty();
    }
    try {
      return Optional.of(call(index, call));
    } catch (IOException reported) {
      return Optional.empty();
    }
  }

  /** Ends every provider's backoff, so that the next call tries it again. */
  public void endBackoffs() {
    outages.endBackoffs();
  }

  /**
   * Erasure-codes encrypted bytes, and sends each provider its shard. A snapshot record is copied
   * whole instead. A provider that has recently failed is skipped if the others suffice. Fails
   * unless at least {@code need} providers take their object.
   */
  Pack.WithReceipts store(Bytes id, ObjectName.Kind kind, byte[] bytes, long expiry)
      throws IOException {
    ErasureCoding coding =
        new ErasureCoding(kind == ObjectName.Kind.SHARD ? need : 1, bytes.length);
    List<byte[]> shards = coding.encode(bytes, members.size());
    Pack pack = new Pack(id, kind, coding, shards.stream().map(Digest::of).toList());
    return requireStored(
        pack,
        collectResults(
            providerIndices(pack),
            shards.size(),
            need,
            (index, provider) ->
                Optional.of(upload(index, provider, pack.name(index), shards.get(index), expiry))),
        need);
  }

  /**
   * Has the providers keep a pack's shards until {@code expiry}. A shard that a provider has lost
   * is rebuilt from the other shards and sent again. Fails unless enough providers to restore the
   * pack agree to keep it.
   */
  public Pack.WithReceipts extend(Pack pack, long expiry) throws IOException {
    List<Integer> lacking = new ArrayList<>();
    Map<Integer, Optional<ProviderStatement>> accepted = collectResults(
        providerIndices(pack), pack.shards().size(), pack.coding().m(), (index, provider) -> {
          ProviderStatement statement = provider.extend(pack.name(index), expiry);
          if (statement.admitsLoss()) {
            lacking.add(index);
            return Optional.empty();
          }
          return Optional.of(checkReceipt(index, pack.name(index), Optional.of(statement), expiry));
        });
    if (!lacking.isEmpty()) {
      List<byte[]> shards = rebuildShards(pack);
      lacking.forEach(index -> write(index, pack.name(index), shards.get(index), expiry)
          .ifPresent(receipt -> accepted.put(index, receipt)));
    }
    return requireStored(pack, accepted, pack.coding().m());
  }

  /**
   * Returns whether enough providers to restore the pack claim to have their shards. No shard is
   * read.
   */
  public boolean isHeld(Pack pack) {
    int m = pack.coding().m();
    return collectResults(
                providerIndices(pack),
                m,
                m,
                (index, provider) ->
                    Optional.of(provider.expiry(pack.name(index))).filter(expiry -> expiry > 0))
            .size()
        == m;
  }

  /**
   * Fetches enough shards to decode a pack, and returns its encrypted bytes. It prefers providers
   * that have had no error, and then fast ones.
   */
  public byte[] fetch(Pack pack) throws IOException {
    Map<Integer, Long> slowness = providerIndices(pack).stream()
        .collect(Collectors.toMap(index -> index, index -> readSeconds.getOrDefault(index, 0L)));
    List<Integer> order = providerIndices(pack).stream()
        .sorted(Comparator.<Integer, Boolean>comparing(lastErrors::containsKey)
            .thenComparing(slowness::get))
        .toList();
    int m = pack.coding().m();
    Map<Integer, byte[]> shards = collectResults(
        order,
        m,
        m,
        (index, provider) -> download(index, provider, pack.name(index))
            .filter(shard -> shard.length == pack.coding().partBytes()));
    if (shards.size() < m) {
      throw tooFewProviders("have some of the data", shards.size(), m);
    }
    return pack.coding().decode(shards);
  }

  /** Fetches a pack, and codes it again to get every provider's shard. */
  List<byte[]> rebuildShards(Pack pack) throws IOException {
    return pack.coding().encode(fetch(pack), pack.shards().size());
  }

  /**
   * Reads an object from one provider. Returns empty unless the provider gives bytes with the right
   * hash.
   */
  Optional<byte[]> read(int index, ObjectName name) {
    return tryCall(index, provider -> download(index, provider, name)).orElse(Optional.empty());
  }

  /**
   * Writes an object to one provider. The outer {@code Optional} is empty if the write failed, and
   * the inner one if the provider does not sign receipts.
   */
  Optional<Optional<ProviderStatement>> write(
      int index, ObjectName name, byte[] bytes, long expiry) {
    return tryCall(index, provider -> upload(index, provider, name, bytes, expiry));
  }

  /**
   * Returns whether the provider with this index signed the statement about this owner's object.
   */
  boolean isSigned(int index, ObjectName name, ProviderStatement statement) {
    return verifiers
        .get(index)
        .filter(verifier ->
            statement.isSignedBy(verifier, new ProviderStatement.Subject(key.ownerId(), name)))
        .isPresent();
  }

  /**
   * Returns the indices of the providers that should hold a shard of the pack. A provider that was
   * added after the pack was stored holds none.
   */
  List<Integer> providerIndices(Pack pack) {
    return IntStream.range(0, Math.min(members.size(), pack.shards().size()))
        .boxed()
        .toList();
  }

  IOException tooFewProviders(String what, int have, int needed) {
    return tooFewProviders("too few providers " + what + ": " + have + ", and it takes " + needed);
  }

  /** Returns an exception whose message is the summary, followed by each provider's last error. */
  IOException tooFewProviders(String summary) {
    StringBuilder text = new StringBuilder(summary);
    lastErrors.forEach((index, error) ->
        text.append("; ").append(members.get(index).label()).append(": ").append(error));
    return new TooFewProvidersException(text.toString());
  }

  @Override
  public void close() throws IOException {
    for (Member member : members) {
      member.provider().close();
    }
  }

  /**
   * Calls the providers in the given order until {@code wanted} of them have returned a result, and
   * returns the results by provider index. This first round skips providers that are in their
   * backoff after a failure.
   *
   * <p>While there are fewer than {@code needed} results, further rounds call the providers that
   * were skipped or did not answer, if {@link OutageTracker#isWorthTrying} allows it, for up to
   * {@link OutageTracker#WAIT_MILLIS}. The caller must check whether it got enough results.
   */
  private <T> Map<Integer, T> collectResults(
      List<Integer> order, int wanted, int needed, PerProviderCall<T> perProviderCall) {
    Map<Integer, T> results = new TreeMap<>();
    List<Integer> unanswered = new ArrayList<>(order);
    long deadline = clock.elapsedMillis() + OutageTracker.WAIT_MILLIS;
    for (int round = 0; ; round++) {
      for (int index : List.copyOf(unanswered)) {
        if (round == 0
            ? results.size() < wanted && !outages.isInBackoff(index)
            : results.size() < needed) {
          try {
            call(index, provider -> perProviderCall.on(index, provider))
                .ifPresent(result -> results.put(index, result));
            unanswered.remove(Integer.valueOf(index));
          } catch (Provider.RefusedException reported) {
            unanswered.remove(Integer.valueOf(index));
          } catch (IOException reported) {
            // The provider is called again in the next round, if there are still too few results.
          }
        }
      }
      unanswered.removeIf(index -> !outages.isWorthTrying(index));
      if (results.size() >= needed || results.size() + unanswered.size() < needed) {
        return results;
      }
      if (round > 0) {
        if (clock.elapsedMillis() >= deadline
            || results.size()
                    + unanswered.stream().filter(outages::isWorthWaitingFor).count()
                < needed) {
          unanswered.forEach(outages::onObjectGivenUp);
          return results;
        }
        if (!hasWaited.getAndSet(true)) {
          warn("too few providers answer; waiting up to "
              + TimeUnit.MILLISECONDS.toMinutes(OutageTracker.WAIT_MILLIS) + " minutes for them");
        }
        pause(Math.min(MAX_PAUSE_MILLIS, 1_000L * round));
      }
    }
  }

  /**
   * Makes a call to one provider, and retries it after a quick failure if the provider was up until
   * then. A refusal or a final failure is recorded and then thrown.
   */
  private <T> T call(int index, Call<T> call) throws IOException {
    long startMillis = clock.elapsedMillis();
    for (int retries = 0; ; retries++) {
      try {
        T result = call.on(members.get(index).provider());
        outages.onAnswer(index);
        return result;
      } catch (Provider.RefusedException e) {
        outages.onAnswer(index);
        recordError(index, Text.reason(e));
        throw e;
      } catch (IOException e) {
        if (retries == RETRY_PAUSES_MILLIS.size()
            || !outages.isUp(index)
            || clock.elapsedMillis() - startMillis > QUICK_FAILURE_MILLIS) {
          outages.onFailure(index);
          recordError(index, Text.reason(e));
          throw e;
        }
        pause(RETRY_PAUSES_MILLIS.get(retries));
      }
    }
  }

  private Optional<byte[]> download(int index, Provider provider, ObjectName name)
      throws IOException {
    long startMillis = clock.elapsedMillis();
    Optional<byte[]> bytes = provider.read(name).filter(name::matches);
    readSeconds.put(index, (clock.elapsedMillis() - startMillis) / 1000);
    if (bytes.isEmpty()) {
      recordError(index, "it has lost or corrupted data; run 'tagma archive repair'");
    }
    return bytes;
  }

  private Optional<ProviderStatement> upload(
      int index, Provider provider, ObjectName name, byte[] bytes, long expiry) throws IOException {
    sentBytes.add(bytes.length);
    return checkReceipt(index, name, provider.write(name, bytes, expiry), expiry);
  }

  /**
   * Returns a provider's receipt after checking its signature, expiry and date, or empty if the
   * provider does not sign. A bad receipt counts as a refusal. See "Data storage" in SafeStore,
   * section 5.4.1.
   */
  private Optional<ProviderStatement> checkReceipt(
      int index, ObjectName name, Optional<ProviderStatement> given, long expiry)
      throws IOException {
    if (verifiers.get(index).isEmpty()) {
      return Optional.empty();
    }
    // The date matters because a proof of loss needs a receipt that is older than the admission. A
    // receipt that is dated in the future would prove nothing.
    return Optional.of(given
        .filter(receipt ->
            isSigned(index, name, receipt) && receipt.expiry() >= expiry && isFresh(receipt))
        .orElseThrow(() -> new Provider.RefusedException(
            "its receipt is not what was asked for, or its clock is wrong")));
  }

  /** Returns whether a statement is dated within an hour of the owner's clock. */
  boolean isFresh(ProviderStatement statement) {
    return Math.abs(statement.timeMillis() - clock.wallMillis()) <= TimeUnit.HOURS.toMillis(1);
  }

  private Pack.WithReceipts requireStored(
      Pack pack, Map<Integer, Optional<ProviderStatement>> accepted, int needed)
      throws IOException {
    if (accepted.size() < needed) {
      throw tooFewProviders("keep the data", accepted.size(), needed);
    }
    Map<Integer, ProviderStatement> receipts = new TreeMap<>();
    accepted.forEach((index, receipt) -> receipt.ifPresent(signed -> receipts.put(index, signed)));
    return new Pack.WithReceipts(pack, receipts);
  }

  /** Records a provider's error, and warns only of its first. */
  private void recordError(int index, String reason) {
    if (lastErrors.put(index, reason) == null) {
      warn(members.get(index).label() + ": " + reason);
    }
  }
}

package dev.tagma.internal.archive.owner;

import dev.tagma.Bytes;
import dev.tagma.internal.archive.Name;
import dev.tagma.internal.archive.Provider;
import dev.tagma.internal.archive.Statement;
import dev.tagma.internal.archive.Stripe;
import dev.tagma.internal.archive.Times;
import dev.tagma.internal.archive.remote.Site;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.crypto.Signatures;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Text;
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
 * An owner's providers. None is trusted: bytes are checked against their hashes, and statements
 * against their signatures. A call that fails is repeated. A provider that keeps failing is
 * reported, and left alone for a while if the others will do. Otherwise it is waited for.
 * Thread-safe.
 */
public final class Panel implements Closeable {
  /** The pauses before a call is repeated, as after a dropped connection. */
  private static final List<Long> RETRY_PAUSES_MILLIS = List.of(250L, 2_000L);

  /** A call that fails later than this has probably timed out, and is not repeated at once. */
  private static final long QUICK_FAILURE_MILLIS = 20_000;

  private static final long MAX_PAUSE_MILLIS = 16_000;

  /** A provider, and the key that it signs with if it signs. */
  public record Member(String label, Provider provider, Optional<Bytes> signingKey) {}

  /** Something to ask of one. */
  public interface Call<T> {
    T on(Provider provider) throws IOException;
  }

  /** Something to ask of several, which gives nothing for one that lacks the object. */
  private interface Question<T> {
    Optional<T> to(int index, Provider provider) throws IOException;
  }

  final ArchiveKey key;
  final Clock clock;

  private final List<Member> members;
  private final List<Optional<Signatures.Verifier>> verifiers;
  private final int need;
  private final Consumer<String> warnings;
  private final LongConsumer pause;
  private final Outages outages;

  /** What was last wrong with each provider. */
  private final Map<Integer, String> troubles = new ConcurrentSkipListMap<>();
  /** How long each provider's last read took. Among equals the first need no decoding. */
  private final Map<Integer, Long> readSeconds = new ConcurrentHashMap<>();

  private final LongAdder sent = new LongAdder();
  private final AtomicBoolean hasWaited = new AtomicBoolean();

  /** Makes one that has {@code pause} wait so many milliseconds between tries. */
  public Panel(
      ArchiveKey key,
      List<Member> members,
      int need,
      Clock clock,
      LongConsumer pause,
      Consumer<String> warnings) {
    this.pause = pause;
    outages = new Outages(clock);
    this.key = key;
    this.members = members;
    this.need = need;
    this.clock = clock;
    this.warnings = warnings;
    verifiers = members.stream()
        .map(member -> member.signingKey().map(Ed25519Signatures.fastest()::verifier))
        .toList();
  }

  public static Panel open(OwnerFolder folder, Consumer<String> warnings) {
    List<Member> members = new ArrayList<>();
    for (Site site : folder.sites()) {
      int index = members.size();
      members.add(new Member(
          "provider " + index + " (" + site + ")",
          site.open(index, folder.key().tls(), folder.timeout()),
          site.signingKey()));
    }
    return new Panel(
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
    return Times.now(clock);
  }

  public List<Member> members() {
    return members;
  }

  /** Returns how many providers may be gone or lie. */
  int spares() {
    return members.size() - need;
  }

  /** Waits before something is tried again. */
  public void pause(long millis) {
    pause.accept(millis);
  }

  public void warn(String warning) {
    warnings.accept(warning);
  }

  /** Returns the bytes of objects that were sent to all providers together. */
  public long sentBytes() {
    return sent.sum();
  }

  /** Returns whether any provider has failed, or lacked anything. */
  public boolean hadTrouble() {
    return !troubles.isEmpty();
  }

  /** Returns nothing if the provider fails, or has failed lately. */
  public <T> Optional<T> ask(int index, Call<T> call) {
    if (index >= members.size() || outages.isResting(index)) {
      return Optional.empty();
    }
    try {
      return Optional.of(call(index, call));
    } catch (IOException reported) {
      return Optional.empty();
    }
  }

  /** Lets every provider be tried again at once. */
  public void forgive() {
    outages.endRests();
  }

  /** Codes bytes, and stores the shards. A snapshot's record is copied to all instead. */
  Pack.Kept store(Bytes id, Name.Kind kind, byte[] bytes, long expiry) throws IOException {
    Stripe stripe = new Stripe(kind == Name.Kind.SHARD ? need : 1, bytes.length);
    List<byte[]> shards = stripe.cut(bytes, members.size());
    Pack pack = new Pack(id, kind, stripe, shards.stream().map(Digest::of).toList());
    return kept(
        pack,
        gather(
            indices(pack),
            shards.size(),
            need,
            (index, provider) ->
                Optional.of(send(index, provider, pack.name(index), shards.get(index), expiry))),
        need);
  }

  /**
   * Has every shard kept so long. Those that providers have lost are made again from the others.
   */
  public Pack.Kept extend(Pack pack, long expiry) throws IOException {
    List<Integer> lacking = new ArrayList<>();
    Map<Integer, Optional<Statement>> taken =
        gather(indices(pack), pack.shards().size(), pack.stripe().m(), (index, provider) -> {
          Statement said = provider.extend(pack.name(index), expiry);
          if (said.admitsLoss()) {
            lacking.add(index);
            return Optional.empty();
          }
          return Optional.of(receipt(index, pack.name(index), Optional.of(said), expiry));
        });
    if (!lacking.isEmpty()) {
      List<byte[]> shards = shards(pack);
      lacking.forEach(index -> write(index, pack.name(index), shards.get(index), expiry)
          .ifPresent(receipt -> taken.put(index, receipt)));
    }
    return kept(pack, taken, pack.stripe().m());
  }

  /** Returns whether enough providers say that they have it. */
  public boolean isHeld(Pack pack) {
    int m = pack.stripe().m();
    return gather(
                indices(pack),
                m,
                m,
                (index, provider) ->
                    Optional.of(provider.expiry(pack.name(index))).filter(expiry -> expiry > 0))
            .size()
        == m;
  }

  /** Returns a pack's bytes. */
  public byte[] fetch(Pack pack) throws IOException {
    Map<Integer, Long> slowness = indices(pack).stream()
        .collect(Collectors.toMap(index -> index, index -> readSeconds.getOrDefault(index, 0L)));
    List<Integer> order = indices(pack).stream()
        .sorted(Comparator.<Integer, Boolean>comparing(troubles::containsKey)
            .thenComparing(slowness::get))
        .toList();
    int m = pack.stripe().m();
    Map<Integer, byte[]> shards = gather(
        order,
        m,
        m,
        (index, provider) -> receive(index, provider, pack.name(index))
            .filter(shard -> shard.length == pack.stripe().partBytes()));
    if (shards.size() < m) {
      throw shortfall("have some of the data", shards.size(), m);
    }
    return pack.stripe().join(shards);
  }

  List<byte[]> shards(Pack pack) throws IOException {
    return pack.stripe().cut(fetch(pack), pack.shards().size());
  }

  /** Returns an object, if the provider gives the right bytes. */
  Optional<byte[]> read(int index, Name name) {
    return ask(index, provider -> receive(index, provider, name)).orElse(Optional.empty());
  }

  /** Returns nothing if it was not taken, and otherwise the receipt if there is one. */
  Optional<Optional<Statement>> write(int index, Name name, byte[] bytes, long expiry) {
    return ask(index, provider -> send(index, provider, name, bytes, expiry));
  }

  boolean isSigned(int index, Name name, Statement statement) {
    return verifiers
        .get(index)
        .filter(
            verifier -> statement.isSignedBy(verifier, new Statement.Subject(key.owner(), name)))
        .isPresent();
  }

  /** Returns the providers that a pack has shards for. */
  List<Integer> indices(Pack pack) {
    return IntStream.range(0, Math.min(members.size(), pack.shards().size()))
        .boxed()
        .toList();
  }

  IOException shortfall(String what, int have, int needed) {
    return shortfall("too few providers " + what + ": " + have + ", and it takes " + needed);
  }

  /** Returns a failure that also says what is wrong with each provider. */
  IOException shortfall(String summary) {
    StringBuilder text = new StringBuilder(summary);
    troubles.forEach((index, trouble) ->
        text.append("; ").append(members.get(index).label()).append(": ").append(trouble));
    return new Shortfall(text.toString());
  }

  @Override
  public void close() throws IOException {
    for (Member member : members) {
      member.provider().close();
    }
  }

  /**
   * Asks providers in turn until {@code wanted} have given something, and returns that by provider.
   * If fewer than {@code needed} have, it waits for those that could not be reached.
   */
  private <T> Map<Integer, T> gather(
      List<Integer> order, int wanted, int needed, Question<T> question) {
    Map<Integer, T> results = new TreeMap<>();
    List<Integer> unanswered = new ArrayList<>(order);
    long deadline = clock.elapsedMillis() + Outages.WAIT_MILLIS;
    for (int round = 0; ; round++) {
      for (int index : List.copyOf(unanswered)) {
        if (round == 0
            ? results.size() < wanted && !outages.isResting(index)
            : results.size() < needed) {
          try {
            call(index, provider -> question.to(index, provider))
                .ifPresent(result -> results.put(index, result));
            unanswered.remove(Integer.valueOf(index));
          } catch (Provider.Refusal reported) {
            unanswered.remove(Integer.valueOf(index));
          } catch (IOException reported) {
            // It is asked again in the next round, if it is needed.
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
          unanswered.forEach(outages::onGivenUp);
          return results;
        }
        if (!hasWaited.getAndSet(true)) {
          warn("too few providers answer; waiting up to "
              + TimeUnit.MILLISECONDS.toMinutes(Outages.WAIT_MILLIS) + " minutes for them");
        }
        pause(Math.min(MAX_PAUSE_MILLIS, 1_000L * round));
      }
    }
  }

  /** Reports a failure, and throws it. */
  private <T> T call(int index, Call<T> call) throws IOException {
    long begun = clock.elapsedMillis();
    for (int retries = 0; ; retries++) {
      try {
        T result = call.on(members.get(index).provider());
        outages.onAnswer(index);
        return result;
      } catch (Provider.Refusal e) {
        outages.onAnswer(index);
        note(index, Text.reason(e));
        throw e;
      } catch (IOException e) {
        if (retries == RETRY_PAUSES_MILLIS.size()
            || !outages.isUp(index)
            || clock.elapsedMillis() - begun > QUICK_FAILURE_MILLIS) {
          outages.onFailure(index);
          note(index, Text.reason(e));
          throw e;
        }
        pause(RETRY_PAUSES_MILLIS.get(retries));
      }
    }
  }

  private Optional<byte[]> receive(int index, Provider provider, Name name) throws IOException {
    long begun = clock.elapsedMillis();
    Optional<byte[]> bytes = provider.read(name).filter(name::names);
    readSeconds.put(index, (clock.elapsedMillis() - begun) / 1000);
    if (bytes.isEmpty()) {
      note(index, "it has lost or corrupted data, which 'tagma archive repair' mends");
    }
    return bytes;
  }

  private Optional<Statement> send(
      int index, Provider provider, Name name, byte[] bytes, long expiry) throws IOException {
    sent.add(bytes.length);
    return receipt(index, name, provider.write(name, bytes, expiry), expiry);
  }

  private Optional<Statement> receipt(int index, Name name, Optional<Statement> given, long expiry)
      throws IOException {
    if (verifiers.get(index).isEmpty()) {
      return Optional.empty();
    }
    // One that is dated ahead would prove nothing against a later loss.
    return Optional.of(given
        .filter(receipt ->
            isSigned(index, name, receipt) && receipt.expiry() >= expiry && isFresh(receipt))
        .orElseThrow(() ->
            new Provider.Refusal("its receipt is not what was asked for, or its clock is wrong")));
  }

  /** Returns whether a statement is dated within an hour of now. */
  boolean isFresh(Statement statement) {
    return Math.abs(statement.timeMillis() - clock.wallMillis()) <= TimeUnit.HOURS.toMillis(1);
  }

  private Pack.Kept kept(Pack pack, Map<Integer, Optional<Statement>> taken, int needed)
      throws IOException {
    if (taken.size() < needed) {
      throw shortfall("keep the data", taken.size(), needed);
    }
    Map<Integer, Statement> receipts = new TreeMap<>();
    taken.forEach((index, receipt) -> receipt.ifPresent(signed -> receipts.put(index, signed)));
    return new Pack.Kept(pack, receipts);
  }

  private void note(int index, String reason) {
    if (troubles.put(index, reason) == null) {
      warn(members.get(index).label() + ": " + reason);
    }
  }
}

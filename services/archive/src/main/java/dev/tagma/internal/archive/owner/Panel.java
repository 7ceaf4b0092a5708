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
import java.util.concurrent.atomic.LongAdder;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * An owner's providers. None is trusted: bytes are checked against their hashes, and statements
 * against their signatures. One that fails is reported, and left alone for a while. Thread-safe.
 */
public final class Panel implements Closeable {
  /** One that never answers costs a timeout each time that it is tried. */
  private static final long REST_MILLIS = 300_000;

  /** A provider, and the key that it signs with if it signs. */
  public record Member(String label, Provider provider, Optional<Bytes> signingKey) {}

  /** Something to ask of one. */
  public interface Call<T> {
    T on(Provider provider) throws IOException;
  }

  private record Trouble(String reason, long restsUntil) {}

  final ArchiveKey key;
  final Clock clock;

  private final List<Member> members;
  private final List<Optional<Signatures.Verifier>> verifiers;
  private final int need;
  private final Consumer<String> warnings;
  private final Map<Integer, Trouble> troubles = new ConcurrentSkipListMap<>();
  /** How long each provider's last read took. Among equals the first need no decoding. */
  private final Map<Integer, Long> readSeconds = new ConcurrentHashMap<>();

  private final LongAdder sent = new LongAdder();

  public Panel(
      ArchiveKey key, List<Member> members, int need, Clock clock, Consumer<String> warnings) {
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
    return new Panel(folder.key(), members, folder.need(), Clock.SYSTEM, warnings);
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
    Trouble trouble = troubles.get(index);
    if (index >= members.size()
        || (trouble != null && clock.elapsedMillis() < trouble.restsUntil())) {
      return Optional.empty();
    }
    try {
      return Optional.of(call.on(members.get(index).provider()));
    } catch (IOException e) {
      note(index, Text.reason(e), e instanceof Provider.Refusal ? 0 : REST_MILLIS);
      return Optional.empty();
    }
  }

  /** Lets every provider be tried again at once. */
  public void forgive() {
    troubles.replaceAll((index, trouble) -> new Trouble(trouble.reason(), 0));
  }

  /** Codes bytes, and stores the shards. A snapshot's record is copied to all instead. */
  Pack.Kept store(Bytes id, Name.Kind kind, byte[] bytes, long expiry) throws IOException {
    Stripe stripe = new Stripe(kind == Name.Kind.SHARD ? need : 1, bytes.length);
    List<byte[]> shards = stripe.cut(bytes, members.size());
    Pack pack = new Pack(id, kind, stripe, shards.stream().map(Digest::of).toList());
    Map<Integer, Optional<Statement>> taken = new TreeMap<>();
    for (int index = 0; index < shards.size(); index++) {
      int at = index;
      write(index, pack.name(index), shards.get(index), expiry)
          .ifPresent(receipt -> taken.put(at, receipt));
    }
    return kept(pack, taken, need);
  }

  /**
   * Has every shard kept so long. Those that providers have lost are made again from the others.
   */
  public Pack.Kept extend(Pack pack, long expiry) throws IOException {
    Map<Integer, Optional<Statement>> taken = new TreeMap<>();
    List<Integer> lacking = new ArrayList<>();
    for (int index : indices(pack)) {
      Name name = pack.name(index);
      ask(index, provider -> {
        Statement said = provider.extend(name, expiry);
        if (said.admitsLoss()) {
          lacking.add(index);
        } else {
          taken.put(index, receipt(index, name, Optional.of(said), expiry));
        }
        return said;
      });
    }
    if (!lacking.isEmpty()) {
      List<byte[]> shards = shards(pack);
      lacking.forEach(index -> write(index, pack.name(index), shards.get(index), expiry)
          .ifPresent(receipt -> taken.put(index, receipt)));
    }
    return kept(pack, taken, pack.stripe().m());
  }

  /** Returns whether enough providers say that they have it. */
  public boolean isHeld(Pack pack) {
    return indices(pack).stream()
            .filter(index ->
                ask(index, provider -> provider.expiry(pack.name(index))).orElse(0L) > 0)
            .limit(pack.stripe().m())
            .count()
        == pack.stripe().m();
  }

  /** Returns a pack's bytes. */
  public byte[] fetch(Pack pack) throws IOException {
    Map<Integer, byte[]> shards = new TreeMap<>();
    Map<Integer, Long> slowness = indices(pack).stream()
        .collect(Collectors.toMap(index -> index, index -> readSeconds.getOrDefault(index, 0L)));
    for (int index : indices(pack).stream()
        .sorted(Comparator.<Integer, Boolean>comparing(troubles::containsKey)
            .thenComparing(slowness::get))
        .toList()) {
      read(index, pack.name(index))
          .filter(shard -> shard.length == pack.stripe().partBytes())
          .ifPresent(shard -> shards.put(index, shard));
      if (shards.size() == pack.stripe().m()) {
        return pack.stripe().join(shards);
      }
    }
    throw shortfall("have some of the data", shards.size(), pack.stripe().m());
  }

  List<byte[]> shards(Pack pack) throws IOException {
    return pack.stripe().cut(fetch(pack), pack.shards().size());
  }

  /** Returns an object, if the provider gives the right bytes. */
  Optional<byte[]> read(int index, Name name) {
    long begun = clock.elapsedMillis();
    Optional<Optional<byte[]>> answer =
        ask(index, provider -> provider.read(name).filter(name::names));
    readSeconds.put(index, (clock.elapsedMillis() - begun) / 1000);
    if (answer.equals(Optional.of(Optional.empty()))) {
      note(index, "it has lost or corrupted data, which 'tagma archive repair' mends", 0);
    }
    return answer.orElse(Optional.empty());
  }

  /** Returns nothing if it was not taken, and otherwise the receipt if there is one. */
  Optional<Optional<Statement>> write(int index, Name name, byte[] bytes, long expiry) {
    return ask(index, provider -> {
      sent.add(bytes.length);
      return receipt(index, name, provider.write(name, bytes, expiry), expiry);
    });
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
        text.append("; ").append(members.get(index).label()).append(": ").append(trouble.reason()));
    return new Shortfall(text.toString());
  }

  @Override
  public void close() throws IOException {
    for (Member member : members) {
      member.provider().close();
    }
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
        .orElseThrow(
            () -> new IOException("its receipt is not what was asked for, or its clock is wrong")));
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

  private void note(int index, String reason, long restMillis) {
    if (troubles.put(index, new Trouble(reason, clock.elapsedMillis() + restMillis)) == null) {
      warn(members.get(index).label() + ": " + reason);
    }
  }
}

package dev.tagma.internal.kv;

import static dev.tagma.internal.kv.KvRequests.redis;
import static dev.tagma.internal.kv.KvRequests.redisPage;
import static dev.tagma.internal.kv.KvRequests.scan;
import static dev.tagma.internal.kv.KvRequests.steps;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.Footprint;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.kv.redis.RedisReply;
import dev.tagma.internal.kv.redis.RedisReplyCodec;
import dev.tagma.internal.kv.redis.RedisVerb;
import dev.tagma.internal.testing.MapTransaction;
import dev.tagma.kv.KvService;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Runs random requests of clients with random, overlapping key prefixes against a model. The model
 * is a second store without any limits, which gets only the requests whose keys are all the
 * client's, and whose listings are filtered afterwards.
 */
class KeyAccessModelTest {
  private static final long SEEDS = Long.getLong("tagma.seeds", 100);

  private final KvService service = new KvService();
  private final MapTransaction store = new MapTransaction();
  private final MapTransaction model = new MapTransaction();
  private final Random random = new Random();

  /** The keys that the request being built names. */
  private final List<Bytes> named = new ArrayList<>();

  private int allowed;
  private int refused;
  private int listed;

  @Test
  void eachClientSeesAndChangesExactlyItsOwnKeys() {
    for (long seed = 0; seed < SEEDS; seed++) {
      random.setSeed(seed);
      store.entries.clear();
      model.entries.clear();
      for (int i = 0; i < 200; i++) {
        runOneRequest();
        assertThat(store.entries).as("seed %s, request %s", seed, i).isEqualTo(model.entries);
      }
    }

    assertThat(List.of(allowed, refused, listed)).allMatch(count -> count > 10 * SEEDS);
  }

  private void runOneRequest() {
    named.clear();
    store.keyPrefixes = some(() ->
            Bytes.utf8(text(random.nextInt(8) == 0 ? 0 : 1 + random.nextInt(2))))
        .toList();
    model.now.set(store.now.addAndGet(random.nextInt(100)));
    switch (random.nextInt(6)) {
      case 0, 1 -> checkRequest(steps(some(this::step).toArray(KvStep[]::new)));
      case 2, 3 -> checkRequest(redis(some(this::redisCommand).toArray(String[]::new)));
      case 4 -> checkScan();
      default -> checkRedisListing();
    }
  }

  private void checkRequest(Bytes request) {
    boolean isQuery = random.nextInt(4) == 0;
    String outcome = outcome(store, request, isQuery);
    if (outcome.equals("a query cannot write")) {
      assertThat(store.used()).isEmpty();
    } else if (named.stream().allMatch(this::isOwn)) {
      allowed++;
      assertThat(outcome).isEqualTo(outcome(model, request, isQuery));
    } else {
      refused++;
      assertThat(outcome).contains("may use only keys");
      assertThat(store.used()).isEmpty();
    }
  }

  private String outcome(MapTransaction tx, Bytes request, boolean isQuery) {
    try {
      return new String(
          tx.run(() -> isQuery ? service.query(request, tx) : service.execute(request, tx))
              .toByteArray(),
          ISO_8859_1);
    } catch (IllegalArgumentException | SecurityException e) {
      return String.valueOf(e.getMessage());
    }
  }

  private void checkScan() {
    Bytes prefix = Bytes.utf8(text(random.nextInt(3)));
    Bytes start = Bytes.utf8(text(random.nextInt(3)));
    List<Map.Entry<Bytes, Bytes>> found = new ArrayList<>();
    for (Optional<Bytes> from = Optional.of(start); from.isPresent(); ) {
      ScanResult page =
          Decoder.decode(list(scan(prefix, from.get(), 1 + random.nextInt(3))), ScanResult::read);
      found.addAll(page.entries());
      from = page.next();
      assertThat(from.stream()).allMatch(this::isOwn);
    }

    assertThat(found).isEqualTo(ownEntriesOfModel(prefix, start));
    listed += found.size();
  }

  private void checkRedisListing() {
    String prefix = text(random.nextInt(3));
    List<Bytes> expected = ownEntriesOfModel(Bytes.utf8(prefix), Bytes.EMPTY).stream()
        .map(Map.Entry::getKey)
        .toList();
    for (String line : List.of("keys " + prefix + "*", "scan 0 count 2 match " + prefix + "*")) {
      List<Bytes> found = new ArrayList<>();
      for (Optional<Bytes> from = Optional.of(Bytes.EMPTY); from.isPresent(); ) {
        RedisReply.Page page = listRedisPage(line, from.get());
        page.forEachKey(found::add);
        from = page.next();
        assertThat(from.stream()).allMatch(this::isOwn);
      }
      assertThat(found).isEqualTo(expected);
    }
    assertThat(listRedisPage("dbsize", Bytes.EMPTY).count())
        .isEqualTo(ownEntriesOfModel(Bytes.EMPTY, Bytes.EMPTY).size());
  }

  private RedisReply.Page listRedisPage(String line, Bytes from) {
    return (RedisReply.Page)
        Decoder.decode(list(redisPage(line, from)), RedisReplyCodec::read).get(0);
  }

  /** Runs a query that lists or counts keys, and checks that it reads only the client's own. */
  private Bytes list(Bytes query) {
    Bytes result = store.run(() -> service.query(query, store));
    if (!isOwn(Bytes.EMPTY)) {
      assertThat(store.used())
          .extracting(Footprint.Part::key)
          .allMatch(key -> key.byteAt(0) == 'd' && isOwn(key.slice(1, key.size())));
    }
    return result;
  }

  private List<Map.Entry<Bytes, Bytes>> ownEntriesOfModel(Bytes prefix, Bytes from) {
    Bytes all = service.query(scan(prefix, from, KvRequest.MAX_ITEMS), model);
    return Decoder.decode(all, ScanResult::read).entries().stream()
        .filter(entry -> isOwn(entry.getKey()))
        .toList();
  }

  private boolean isOwn(Bytes key) {
    return store.keyPrefixes.stream().anyMatch(key::startsWith);
  }

  private <T> T pick(T[] choices) {
    return choices[random.nextInt(choices.length)];
  }

  private KvStep step() {
    KvStep.Kind kind = pick(KvStep.Kind.values());
    return new KvStep(
        kind,
        Bytes.utf8(key()),
        Optional.of(Decimal.of(random.nextInt(2))),
        500L * random.nextInt(2));
  }

  /** Returns a command on keys. The switch has no default, so that a new verb must be added. */
  private String redisCommand() {
    RedisVerb verb = pick(RedisVerb.values());
    return switch (verb) {
      case GET, STRLEN, TYPE, TTL, PTTL, INCR, DECR, GETDEL, PERSIST -> verb + " " + key();
      case SET, SETNX, APPEND, INCRBY, DECRBY, EXPIRE, PEXPIRE -> verb + " " + key() + " 1";
      case SETEX -> verb + " " + key() + " 1 1";
      case MGET, EXISTS, DEL -> verb + " " + key() + " " + key();
      case MSET -> verb + " " + key() + " 1 " + key() + " 2";
      case SCAN, KEYS, DBSIZE -> redisCommand();
    };
  }

  /** Returns a key for the request being built. Three in four are the client's own. */
  private String key() {
    Bytes prefix = store.keyPrefixes.get(random.nextInt(store.keyPrefixes.size()));
    String key = (random.nextInt(4) == 0 ? "" : prefix.toUtf8()) + text(random.nextInt(3));
    named.add(Bytes.utf8(key));
    return key;
  }

  /** Returns text from so few letters that prefixes often overlap. One has bytes above 127. */
  private String text(int length) {
    return random
        .ints(length, 0, 3)
        .mapToObj(List.of("a", "b", "é")::get)
        .collect(Collectors.joining());
  }

  private <T> Stream<T> some(Supplier<T> item) {
    return Stream.generate(item).limit(1L + random.nextInt(3));
  }
}

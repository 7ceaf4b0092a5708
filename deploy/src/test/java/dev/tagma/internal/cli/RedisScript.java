package dev.tagma.internal.cli;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** Seeded Redis commands, right and wrong, whose replies do not depend on how fast they run. */
final class RedisScript {
  /** Lifetimes are distinct multiples of this, so none ends or overtakes another during a test. */
  static final long GRAIN_SECONDS = 1_000;

  private static final String[] KEYS = {
    "a", "b", "ab", "abc", "b-c", "[a]", "a*", "^", "\\", "k\r\n\0\u00ff"
  };
  private static final String[] NUMBERS = {
    "0", "1", "-1", "7", "-40", "9223372036854775807", "-9223372036854775808", "9223372036854775806"
  };
  private static final String[] NOT_NUMBERS = {
    "", "x", "01", "+1", "-0", " 1", "1 ", "1.5", "9223372036854775808", "-"
  };

  private final Random random;
  private final long startSeconds = System.currentTimeMillis() / 1_000;
  private final Set<Integer> lifetimes = new HashSet<>();

  RedisScript(long seed) {
    random = new Random(seed);
  }

  /** Returns commands that start with no keys, and end outside a block. */
  List<List<String>> commands(int count) {
    List<List<String>> commands = new ArrayList<>();
    commands.add(join(List.of("DEL"), List.of(KEYS)));
    while (commands.size() < count) {
      if (oneIn(12)) {
        commands.add(List.of("MULTI"));
        commands.addAll(some(6, () -> List.of(command())));
        commands.add(oneIn(20) ? List.of("EXEC", "x") : List.of(oneIn(8) ? "DISCARD" : "EXEC"));
      } else {
        commands.add(command());
      }
    }
    commands.add(List.of("DISCARD"));
    return commands.stream().flatMap(RedisScript::withFreshKeys).toList();
  }

  /** Redis counts a key that was set to expire in the past, until something touches it. */
  private static Stream<List<String>> withFreshKeys(List<String> command) {
    return command.get(0).equalsIgnoreCase("DBSIZE")
        ? Stream.of(join(List.of("EXISTS"), List.of(KEYS)), command)
        : Stream.of(command);
  }

  private List<String> command() {
    List<String> words = new ArrayList<>(oneIn(8) ? other() : onKeys());
    if (oneIn(40) && words.size() > 1) {
      words.remove(words.size() - 1);
    } else if (oneIn(40)) {
      words.add("extra");
    }
    if (oneIn(4)) {
      words.set(0, words.get(0).toLowerCase(Locale.ROOT));
    }
    return words;
  }

  private List<String> onKeys() {
    String key = pick(KEYS);
    return switch (random.nextInt(17)) {
      case 0, 1, 2 -> join(List.of("SET", key, value()), some(3, this::setOption));
      case 3, 4 -> List.of(pick("GET", "GET", "STRLEN", "TYPE", "GETDEL"), key);
      case 5, 6 -> List.of(pick("TTL", "PTTL", "TTL", "PTTL", "PERSIST"), key);
      case 7 -> List.of(pick("INCR", "DECR"), key);
      case 8 -> List.of(pick("INCRBY", "DECRBY"), key, value());
      case 9 -> List.of(pick("SETNX", "APPEND"), key, value());
      case 10 -> List.of("SETEX", key, time(0, 1), value());
      case 11 ->
        join(
            List.of(pick("MGET", "EXISTS", "DEL", "UNLINK"), key),
            some(3, () -> List.of(pick(KEYS))));
      case 12 -> join(List.of("MSET"), some(4, () -> List.of(pick(KEYS), value())));
      case 13 ->
        join(
            oneIn(2) ? List.of("EXPIRE", key, time(0, 1)) : List.of("PEXPIRE", key, time(0, 1_000)),
            some(2, () -> List.of(pick("NX", "xx", "GT", "lt"))));
      case 14 -> List.of("KEYS", pattern());
      case 15 ->
        join(
            List.of("SCAN", oneIn(10) ? "x" : "0", "COUNT", oneIn(10) ? pick("0", "x") : "1000"),
            some(
                2,
                () -> oneIn(4)
                    ? List.of("TYPE", pick("string", "STRING", "list"))
                    : List.of("match", pattern())));
      default -> List.of("DBSIZE");
    };
  }

  private List<String> other() {
    return switch (random.nextInt(8)) {
      case 0 -> List.of(pick("MULTI", "EXEC", "DISCARD"));
      case 1 -> join(List.of("PING"), some(1, () -> List.of(value())));
      case 2 -> List.of("ECHO", value());
      case 3 -> List.of("SELECT", pick("0", "1", "-1", "x"));
      case 4 -> List.of("CLIENT", "setname", pick("me", "", "two words"));
      case 5 -> List.of("CLIENT", pick("GETNAME", "nothing"));
      case 6 -> List.of("CONFIG", "GET", pick("save", "data*s", "nothing"));
      default -> join(List.of("NOTHING"), some(4, () -> List.of(pick("a\r\nb", "c".repeat(100)))));
    };
  }

  private List<String> setOption() {
    return switch (random.nextInt(10)) {
      case 0 -> List.of("EX", time(0, 1));
      case 1 -> List.of("px", time(0, 1_000));
      case 2 -> List.of("EXAT", oneIn(4) ? "1" : time(startSeconds, 1));
      case 3 -> List.of("PXAT", oneIn(4) ? "1" : time(startSeconds, 1_000));
      default -> List.of(pick("NX", "xx", "GET", "get", "KEEPTTL"));
    };
  }

  private String time(long fromSeconds, int perSecond) {
    if (oneIn(5)) {
      return fromSeconds == 0 && oneIn(3)
          ? pick("9223372036854775807", "-9223372036854775808")
          : pick("0", "-5", "x", "1.5");
    }
    int grains = random.ints(1, 1_000_000).filter(lifetimes::add).findFirst().orElseThrow();
    return Long.toString((fromSeconds + grains * GRAIN_SECONDS) * perSecond);
  }

  private String value() {
    return pick(oneIn(3) ? NOT_NUMBERS : NUMBERS);
  }

  private String pattern() {
    return String.join(
        "",
        some(
            5,
            () -> List.of(
                pick("*", "*", "?", "a", "b", "c", "[", "]", "^", "-", "\\", "[a-b]", "[^a]"))));
  }

  private <T> List<T> some(int most, Supplier<List<T>> part) {
    return Stream.generate(part)
        .limit(random.nextInt(most + 1))
        .flatMap(List::stream)
        .toList();
  }

  private static List<String> join(List<String> first, List<String> second) {
    return Stream.concat(first.stream(), second.stream()).toList();
  }

  private String pick(String... choices) {
    return choices[random.nextInt(choices.length)];
  }

  private boolean oneIn(int times) {
    return random.nextInt(times) == 0;
  }
}

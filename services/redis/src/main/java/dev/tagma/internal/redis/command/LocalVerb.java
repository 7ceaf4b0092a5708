package dev.tagma.internal.redis.command;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.CommandWords;
import dev.tagma.internal.kv.redis.RedisCommandSpec;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The Redis commands that the gateway answers without the cluster, each with its arity. An
 * underscore separates a subcommand, so {@code CLIENT_ID} is {@code CLIENT ID}.
 */
enum LocalVerb {
  MULTI(1),
  EXEC(1),
  DISCARD(1),
  QUIT(-1),
  PING(-1),
  ECHO(2),
  HELLO(-1),
  AUTH(-2),
  SELECT(2),
  INFO(-1),
  CLIENT(-2),
  CLIENT_ID(2),
  CLIENT_GETNAME(2),
  CLIENT_SETNAME(3),
  CLIENT_SETINFO(4),
  CONFIG(-2),
  CONFIG_GET(-3),
  COMMAND(-1),
  COMMAND_COUNT(2),
  COMMAND_DOCS(-2),
  COMMAND_INFO(-2);

  private static final int MAX_QUOTED_BYTES = 128;
  private static final Set<String> WITH_SUBCOMMANDS = Set.of("client", "config", "command");
  private static final Map<String, LocalVerb> BY_NAME = Stream.of(values())
      .collect(Collectors.toUnmodifiableMap(verb -> verb.spec.name(), verb -> verb));

  @SuppressWarnings("ImmutableEnumChecker") // The record is deeply immutable.
  private final RedisCommandSpec spec;

  LocalVerb(int arity) {
    spec = new RedisCommandSpec(
        name().toLowerCase(Locale.ROOT).replace('_', '|'),
        arity,
        RedisCommandSpec.KeyPositions.NONE);
  }

  /** Returns the verb that a command's first word names, or its first two for a subcommand. */
  static Optional<LocalVerb> named(List<Bytes> words) {
    String name = CommandWords.toKeyword(words.get(0));
    if (WITH_SUBCOMMANDS.contains(name) && words.size() > 1) {
      return Optional.ofNullable(BY_NAME.get(name + "|" + CommandWords.toKeyword(words.get(1))));
    }
    return Optional.ofNullable(BY_NAME.get(name)).filter(verb -> !verb.isSubcommand());
  }

  /** Returns Redis's error message for an unknown command or subcommand. */
  static String unknownCommandMessage(List<Bytes> words) {
    String name = CommandWords.toKeyword(words.get(0));
    if (WITH_SUBCOMMANDS.contains(name)) {
      return "unknown subcommand " + quoted(words.get(1)) + ". Try " + name.toUpperCase(Locale.ROOT)
          + " HELP.";
    }
    StringBuilder arguments = new StringBuilder();
    for (int i = 1; i < words.size() && arguments.length() < MAX_QUOTED_BYTES; i++) {
      arguments
          .append(quoted(words.get(i), MAX_QUOTED_BYTES - arguments.length()))
          .append(' ');
    }
    return "unknown command " + quoted(words.get(0)) + ", with args beginning with: " + arguments;
  }

  /** Returns a word in single quotes for an error message, cut to 128 bytes. */
  static String quoted(Bytes word) {
    return quoted(word, MAX_QUOTED_BYTES);
  }

  private static String quoted(Bytes word, int limit) {
    return "'" + word.slice(0, Math.min(word.size(), limit)).toUtf8() + "'";
  }

  RedisCommandSpec spec() {
    return spec;
  }

  boolean isSubcommand() {
    return name().contains("_");
  }
}

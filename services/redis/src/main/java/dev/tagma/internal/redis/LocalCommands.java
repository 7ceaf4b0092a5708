package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.kv.redis.Words;
import java.util.List;
import java.util.Set;

/** Runs a {@link LocalVerb}, other than those that steer the {@link Dialogue}. */
final class LocalCommands {
  private static final Reply PONG = new Reply.Status("PONG");

  private LocalCommands() {}

  static Reply run(LocalVerb verb, List<Bytes> words, Settings settings) {
    List<Bytes> arguments = words.subList(verb.isSubcommand() ? 2 : 1, words.size());
    return switch (verb) {
      case PING -> ping(arguments);
      case ECHO -> new Reply.Bulk(arguments.get(0));
      case HELLO -> settings.hello(arguments);
      case AUTH -> settings.auth(arguments);
      case SELECT ->
        Words.integer(arguments.get(0)) == 0 ? Reply.OK : Reply.error("DB index is out of range");
      case INFO -> About.info(arguments);
      case CLIENT_ID -> new Reply.Int(settings.id());
      case CLIENT_GETNAME -> Reply.of(settings.name());
      case CLIENT_SETNAME -> settings.rename(arguments.get(0));
      case CLIENT_SETINFO -> setInfo(arguments.get(0));
      case CONFIG_GET -> About.config(arguments);
      case COMMAND, COMMAND_INFO -> About.commands(arguments);
      case COMMAND_COUNT -> About.commandCount();
      case COMMAND_DOCS -> new Resp.Fields(List.of());
      case MULTI, EXEC, DISCARD, QUIT, CLIENT, CONFIG ->
        throw new IllegalStateException(verb + " is not run by itself");
    };
  }

  private static Reply ping(List<Bytes> arguments) {
    return switch (arguments.size()) {
      case 0 -> PONG;
      case 1 -> new Reply.Bulk(arguments.get(0));
      default -> Reply.error(LocalVerb.PING.signature().wrongArity());
    };
  }

  /** Nothing shows a client's library, so it is not kept. */
  private static Reply setInfo(Bytes attribute) {
    return Set.of("lib-name", "lib-ver").contains(Words.folded(attribute))
        ? Reply.OK
        : Reply.error("Unrecognized option " + LocalVerb.quoted(attribute));
  }
}

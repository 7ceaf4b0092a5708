package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.kv.Decimal;
import dev.tagma.internal.kv.redis.CommandError;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.kv.redis.Words;
import java.util.List;
import java.util.Optional;

/** What a client has chosen for its connection. */
final class Settings {
  private static final int NAME_BYTES = 1 << 10;

  private final long id;
  private int protocol = 2;
  private Bytes name = Bytes.EMPTY;

  Settings(long id) {
    this.id = id;
  }

  /** Accepting any password would suggest that one protects the gateway. */
  static CommandError noPasswords() {
    return new CommandError(
        "AUTH is of no use: the gateway has no passwords, and trusts whoever reaches its port");
  }

  long id() {
    return id;
  }

  /** Returns the version of RESP. */
  int protocol() {
    return protocol;
  }

  Optional<Bytes> name() {
    return name.isEmpty() ? Optional.empty() : Optional.of(name);
  }

  Reply rename(Bytes wanted) {
    if (wanted.size() > NAME_BYTES) {
      throw new CommandError(Limits.excess("a client's name", wanted.size(), NAME_BYTES));
    }
    if (!wanted.toUtf8().chars().allMatch(letter -> letter > ' ' && letter <= '~')) {
      throw new CommandError("Client names cannot contain spaces, newlines or special characters.");
    }
    name = wanted;
    return Reply.OK;
  }

  Reply hello(List<Bytes> arguments) {
    long version = arguments.isEmpty()
        ? protocol
        : Decimal.parse(arguments.get(0))
            .orElseThrow(
                () -> new CommandError("Protocol version is not an integer or out of range"));
    if (version != 2 && version != 3) {
      return new Reply.Failure("NOPROTO unsupported protocol version");
    }
    Bytes wanted = name;
    for (int i = 1; i < arguments.size(); i += 2) {
      String option = Words.folded(arguments.get(i));
      if (option.equals("auth") && i + 2 < arguments.size()) {
        throw noPasswords();
      }
      if (!option.equals("setname") || i + 1 == arguments.size()) {
        throw new CommandError(
            "Syntax error in HELLO option " + LocalVerb.quoted(arguments.get(i)));
      }
      wanted = arguments.get(i + 1);
    }
    rename(wanted);
    protocol = (int) version;
    return About.greeting(protocol, id);
  }
}

package dev.tagma.internal.redis;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.gateway.PasswordCheck;
import dev.tagma.internal.kv.Decimal;
import dev.tagma.internal.kv.redis.CommandError;
import dev.tagma.internal.kv.redis.Reply;
import dev.tagma.internal.kv.redis.Words;
import java.util.List;
import java.util.Optional;

/** What a client has chosen for its connection. */
final class Settings {
  private static final int NAME_BYTES = 1 << 10;

  private static final Bytes USER = Bytes.utf8("default");

  private final long id;
  private final PasswordCheck password;
  private int protocol = 2;
  private Bytes name = Bytes.EMPTY;

  Settings(long id, PasswordCheck password) {
    this.id = id;
    this.password = password;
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

  /** Takes a password, or a user and a password. A failure leaves the connection as it was. */
  Reply auth(List<Bytes> arguments) {
    if (arguments.isEmpty() || arguments.size() > 2) {
      return Reply.error(
          arguments.isEmpty() ? LocalVerb.AUTH.signature().wrongArity() : "syntax error");
    }
    boolean userExists = arguments.size() == 1 || arguments.get(0).equals(USER);
    return switch (password.check(userExists ? arguments.get(arguments.size() - 1) : Bytes.EMPTY)) {
      case RIGHT -> Reply.OK;
      case WRONG ->
        new Reply.Failure("WRONGPASS invalid username-password pair or user is disabled.");

      case TOO_MANY_WRONG ->
        new Reply.Failure(
            "WRONGPASS invalid username-password pair, and too many wrong passwords have come from this user or address");
      // Accepting any password would suggest that one protects the gateway.
      case GATEWAY_HAS_NONE ->
        Reply.error(
            "AUTH is of no use: the gateway has no passwords, since it was started without --password-file");
    };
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
    List<Bytes> credentials = List.of();
    int at = 1;
    while (at < arguments.size()) {
      String option = Words.folded(arguments.get(at));
      if (option.equals("auth") && at + 2 < arguments.size()) {
        credentials = arguments.subList(at + 1, at + 3);
        at += 3;
      } else if (option.equals("setname") && at + 1 < arguments.size()) {
        wanted = arguments.get(at + 1);
        at += 2;
      } else {
        throw new CommandError(
            "Syntax error in HELLO option " + LocalVerb.quoted(arguments.get(at)));
      }
    }
    if (!credentials.isEmpty() && auth(credentials) instanceof Reply.Failure failure) {
      return failure;
    }
    rename(wanted);
    protocol = (int) version;
    return About.greeting(protocol, id);
  }
}

package dev.tagma.internal.redis.command;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.gateway.PasswordCheck;
import dev.tagma.internal.kv.Decimal;
import dev.tagma.internal.kv.redis.CommandWords;
import dev.tagma.internal.kv.redis.RedisCommandException;
import dev.tagma.internal.kv.redis.RedisReply;
import java.util.List;
import java.util.Optional;

/**
 * The settings of one client's connection, which are its RESP version and its name. It runs the
 * commands that change them, and {@code AUTH}.
 */
public final class ConnectionSettings {
  private static final int MAX_NAME_BYTES = 1 << 10;

  private static final Bytes DEFAULT_USER = Bytes.utf8("default");

  private final long id;
  private final PasswordCheck password;
  private int protocol = 2;
  private Bytes name = Bytes.EMPTY;

  public ConnectionSettings(long id, PasswordCheck password) {
    this.id = id;
    this.password = password;
  }

  long id() {
    return id;
  }

  /** Returns the connection's RESP version: 2, or 3 after {@code HELLO 3}. */
  public int protocol() {
    return protocol;
  }

  Optional<Bytes> name() {
    return name.isEmpty() ? Optional.empty() : Optional.of(name);
  }

  /** Runs {@code CLIENT SETNAME}. */
  RedisReply setName(Bytes newName) {
    if (newName.size() > MAX_NAME_BYTES) {
      throw new RedisCommandException(
          Limits.overLimitMessage("a client's name", newName.size(), MAX_NAME_BYTES));
    }
    if (!newName.toUtf8().chars().allMatch(letter -> letter > ' ' && letter <= '~')) {
      throw new RedisCommandException(
          "Client names cannot contain spaces, newlines or special characters.");
    }
    name = newName;
    return RedisReply.OK;
  }

  /**
   * Runs {@code AUTH}, whose arguments are a password, or a user and a password. A failure changes
   * nothing, so a connection that is logged in stays logged in.
   */
  public RedisReply auth(List<Bytes> arguments) {
    if (arguments.isEmpty() || arguments.size() > 2) {
      return RedisReply.error(
          arguments.isEmpty() ? LocalVerb.AUTH.spec().wrongArityMessage() : "syntax error");
    }
    boolean userExists = arguments.size() == 1 || arguments.get(0).equals(DEFAULT_USER);
    return switch (password.check(userExists ? arguments.get(arguments.size() - 1) : Bytes.EMPTY)) {
      case RIGHT -> RedisReply.OK;
      case WRONG ->
        new RedisReply.Failure("WRONGPASS invalid username-password pair or user is disabled.");

      case TOO_MANY_WRONG ->
        new RedisReply.Failure(
            "WRONGPASS invalid username-password pair, and too many wrong passwords have come from this user or address");
      // Report an error, because accepting any password would suggest that the gateway is protected
      // by one.
      case NO_PASSWORD_SET ->
        RedisReply.error(
            "AUTH is of no use: the gateway has no passwords, since it was started without --password-file");
    };
  }

  /** Runs {@code HELLO}, which can log in, set the name and switch the RESP version at once. */
  public RedisReply hello(List<Bytes> arguments) {
    long version = arguments.isEmpty()
        ? protocol
        : Decimal.parse(arguments.get(0))
            .orElseThrow(() ->
                new RedisCommandException("Protocol version is not an integer or out of range"));
    if (version != 2 && version != 3) {
      return new RedisReply.Failure("NOPROTO unsupported protocol version");
    }
    Bytes newName = name;
    List<Bytes> credentials = List.of();
    int index = 1;
    while (index < arguments.size()) {
      String option = CommandWords.toKeyword(arguments.get(index));
      if (option.equals("auth") && index + 2 < arguments.size()) {
        credentials = arguments.subList(index + 1, index + 3);
        index += 3;
      } else if (option.equals("setname") && index + 1 < arguments.size()) {
        newName = arguments.get(index + 1);
        index += 2;
      } else {
        throw new RedisCommandException(
            "Syntax error in HELLO option " + LocalVerb.quoted(arguments.get(index)));
      }
    }
    if (!credentials.isEmpty() && auth(credentials) instanceof RedisReply.Failure failure) {
      return failure;
    }
    setName(newName);
    protocol = (int) version;
    return RedisServerInfo.hello(protocol, id);
  }
}

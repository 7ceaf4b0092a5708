package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Locale;
import java.util.regex.Pattern;

/** A client's name. Any number of processes may share one. */
public record ClientId(String name) implements Principal {
  private static final int MAX_NAME = 64;
  private static final Pattern NAME =
      Pattern.compile("[a-z0-9][a-z0-9._-]{0," + (MAX_NAME - 1) + "}");

  /** Reads a name as a person typed it. */
  public static ClientId parse(String typed) {
    String name = typed.toLowerCase(Locale.ROOT);
    if (!NAME.matcher(name).matches()) {
      throw new ConfigException(
          "a name has up to " + MAX_NAME + " ASCII letters, digits, '.', '_' and '-'");
    }
    return new ClientId(name);
  }

  public static ClientId read(Decoder in) {
    String name = in.text(MAX_NAME);
    MalformedException.require(NAME.matcher(name).matches(), "a client's name is not valid");
    return new ClientId(name);
  }

  @Override
  public void writeTo(Encoder out) {
    out.text(name);
  }

  @Override
  public String toString() {
    return "client '" + name + "'";
  }
}

package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.util.Locale;
import java.util.regex.Pattern;

/**
 * The host and port at which a replica or another server listens. The host name is resolved again
 * for each connection.
 */
public record Address(String host, int port) implements Encodable {
  public static final String LOOPBACK = "127.0.0.1";

  private static final Pattern HOST = Pattern.compile("[a-z0-9_:][a-z0-9._:%-]{0,252}");
  private static final Pattern HOST_AND_PORT = Pattern.compile("[^:]+:[0-9]*");

  /**
   * Parses a host name or an IP address that a user has typed. The result is in lower case, and an
   * IPv6 address loses its brackets.
   */
  public static String parseHost(String typed) {
    String host = typed.strip().toLowerCase(Locale.ROOT).replaceFirst("^\\[(.*)]$", "$1");
    if (!isHost(host)) {
      throw new ConfigException(
          "'" + Text.printable(typed) + "' is not a host name or an IP address");
    }
    return host;
  }

  public static Address read(Decoder in) {
    Address address = new Address(in.text(253), in.upTo(65_535));
    MalformedException.require(isHost(address.host) && address.port > 0, "an address is not valid");
    return address;
  }

  private static boolean isHost(String host) {
    return HOST.matcher(host).matches() && !HOST_AND_PORT.matcher(host).matches();
  }

  @Override
  public void writeTo(Encoder out) {
    out.text(host).number(port);
  }

  @Override
  public String toString() {
    return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
  }
}

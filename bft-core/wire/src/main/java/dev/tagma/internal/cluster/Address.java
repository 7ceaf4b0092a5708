package dev.tagma.internal.cluster;

import dev.tagma.internal.util.Text;
import dev.tagma.internal.yaml.ConfigException;
import java.util.Locale;
import java.util.regex.Pattern;

/** Where a replica listens. The host is resolved anew for each connection. */
public record Address(String host, int port) {
  private static final Pattern HOST = Pattern.compile("[a-z0-9_:][a-z0-9._:%-]{0,252}");
  private static final Pattern HOST_AND_PORT = Pattern.compile("[^:]+:[0-9]*");

  /** Reads a host name or an IP address as a person typed it. */
  public static String parseHost(String typed) {
    String host = typed.strip().toLowerCase(Locale.ROOT).replaceFirst("^\\[(.*)]$", "$1");
    if (!HOST.matcher(host).matches() || HOST_AND_PORT.matcher(host).matches()) {
      throw new ConfigException(
          "'" + Text.printable(typed) + "' is not a host name or an IP address");
    }
    return host;
  }

  @Override
  public String toString() {
    return (host.contains(":") ? "[" + host + "]" : host) + ":" + port;
  }
}

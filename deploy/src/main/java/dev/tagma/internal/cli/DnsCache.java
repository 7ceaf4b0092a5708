package dev.tagma.internal.cli;

import java.security.Security;

/**
 * Shortens the JVM's DNS cache. By default a JVM caches a host's address for 30 s, and a failed
 * lookup for 10 s, so a peer that has moved would be unreachable for that long. The setting affects
 * the whole JVM, so the command line changes it and the library does not.
 */
final class DnsCache {
  /**
   * How long a lookup is cached. It is not 0, because a peer that is down is dialled ten times a
   * second, and each attempt would then make a lookup.
   */
  private static final String TTL_SECONDS = "1";

  private DnsCache() {}

  /** Sets the cache's lifetime. It has an effect only if no host name has been looked up yet. */
  static void shorten() {
    Security.setProperty("networkaddress.cache.ttl", TTL_SECONDS);
    Security.setProperty("networkaddress.cache.negative.ttl", TTL_SECONDS);
  }
}

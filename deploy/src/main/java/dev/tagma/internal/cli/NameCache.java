package dev.tagma.internal.cli;

import java.security.Security;

/**
 * By default a JVM keeps a host's address for 30 s, and a failure to find one for 10, so a peer
 * that has moved would be missed for that long. The setting is the whole JVM's, and so not for a
 * library to change.
 */
final class NameCache {
  /** Not 0, since a peer that is down is dialled ten times a second. */
  private static final String SECONDS = "1";

  private NameCache() {}

  /** Has an effect only before the first name is looked up. */
  static void shorten() {
    Security.setProperty("networkaddress.cache.ttl", SECONDS);
    Security.setProperty("networkaddress.cache.negative.ttl", SECONDS);
  }
}

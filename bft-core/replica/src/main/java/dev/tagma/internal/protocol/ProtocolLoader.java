package dev.tagma.internal.protocol;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.yaml.EnumNames;
import java.util.ServiceLoader;

/**
 * Finds the implementation of a replication protocol on the class path, through
 * {@link ServiceLoader}.
 */
public final class ProtocolLoader {
  private ProtocolLoader() {}

  public static Protocol.Factory find(ProtocolKind kind) {
    for (Protocol.Factory factory :
        ServiceLoader.load(Protocol.Factory.class, ProtocolLoader.class.getClassLoader())) {
      if (factory.kinds().contains(kind)) {
        return factory;
      }
    }
    throw missing(kind);
  }

  /**
   * Returns the exception for a protocol that is not on the class path. Its message names the
   * artifact to add.
   */
  public static ConfigException missing(ProtocolKind kind) {
    return new ConfigException(
        "the protocol " + EnumNames.of(kind) + " is not on the class path; add " + kind.artifact());
  }
}

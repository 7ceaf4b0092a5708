package dev.tagma.internal.server;

import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.yaml.ConfigException;
import dev.tagma.internal.yaml.Spelling;
import java.util.ServiceLoader;

/** Finds a protocol on the class path. */
public final class Protocols {
  private Protocols() {}

  public static Protocol.Factory find(ProtocolKind kind) {
    for (Protocol.Factory factory :
        ServiceLoader.load(Protocol.Factory.class, Protocols.class.getClassLoader())) {
      if (factory.kinds().contains(kind)) {
        return factory;
      }
    }
    throw missing(kind);
  }

  public static ConfigException missing(ProtocolKind kind) {
    return new ConfigException(
        "the protocol " + Spelling.of(kind) + " is not on the class path; add " + kind.artifact());
  }
}

package dev.tagma.internal.server;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.crypto.NextFolder;
import dev.tagma.internal.yaml.ConfigException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Gives a replica its service, in each epoch. */
public final class ServiceSource {
  private final boolean supplied;
  private @Nullable Service service;
  private @Nullable ServiceSpec loaded;

  private ServiceSource(@Nullable Service service) {
    this.service = service;
    supplied = service != null;
  }

  /** Returns one that makes the service which the configuration names. */
  public static ServiceSource configured() {
    return new ServiceSource(null);
  }

  /** Returns one that always gives an application's own. */
  public static ServiceSource supplied(Service service) {
    return new ServiceSource(service);
  }

  public Service of(ReplicaFolder folder) {
    ServiceSpec spec = folder.cluster().service();
    if (service == null || !(supplied || spec.equals(loaded))) {
      service = Services.load(spec, NextFiles.jar(folder, spec));
      loaded = spec;
    }
    return service;
  }

  /** Throws unless the replica could run a service. */
  void check(ReplicaFolder folder, ServiceSpec next) {
    if (!next.equals(folder.cluster().service())) {
      ConfigException.require(!supplied, "its service is made by the application that embeds it");
      Path jar = NextFiles.jar(folder, next);
      ConfigException.require(
          next.jar().isEmpty()
              || (Files.exists(jar) && next.jar().get().equals(Services.hash(jar))),
          "it does not have the service's jar; copy that into "
              + NextFolder.of(folder.path()).path());
      Services.load(next, jar);
    }
  }
}

package dev.tagma.internal.server;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.loader.JarChecks;
import dev.tagma.internal.loader.ServiceJar;
import dev.tagma.internal.yaml.ConfigException;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Holds a service that an application has made to the jar that the configuration pins. */
final class EmbeddedService {
  private static final String ADVICE = "; call TagmaReplica.start(folder), which runs the jar";

  private EmbeddedService() {}

  /**
   * Returns what runs for an application's service. Where the rules meter the jar, that is a new
   * instance from the jar, since an unmetered replica would give other results than its peers.
   */
  static Service pinned(Service supplied, ServiceSpec spec, ExecutionRules rules, Path jar) {
    Class<?> type = supplied.getClass();
    requireSameCode(type, spec, jar);
    if (!rules.isolatesService()) {
      return supplied;
    }
    ConfigException.require(
        isLikeNew(type),
        "from execution version 2 on, a replica makes its own " + spec.name()
            + " from the pinned jar, which would lose what the application has passed to a"
            + " constructor or put in a field that is not final" + ADVICE);
    return Services.load(spec, rules, jar);
  }

  private static void requireSameCode(Class<?> type, ServiceSpec spec, Path jar) {
    ConfigException.require(
        type.getName().equals(spec.name()),
        "the application's service is a " + type.getName() + ", but " + ClusterFile.NAME + " pins "
            + spec.name() + " in " + jar + ADVICE);
    Services.requirePinned(spec, jar);
    try (ServiceJar pinned = new ServiceJar(jar)) {
      JarChecks.firstDifference(pinned, spec.name(), type.getClassLoader()).ifPresent(name -> {
        throw new ConfigException("the application's class " + name + " differs from the one in "
            + jar + ", which " + ClusterFile.NAME + " pins" + ADVICE);
      });
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  /** Returns whether a class has neither a constructor's argument nor a field to set it up by. */
  private static boolean isLikeNew(Class<?> type) {
    return Stream.of(type.getDeclaredConstructors()).allMatch(each -> each.getParameterCount() == 0)
        && Stream.<Class<?>>iterate(type, each -> each != Object.class, Class::getSuperclass)
            .flatMap(each -> Stream.of(each.getDeclaredFields()))
            .allMatch(field -> field.isSynthetic() || Modifier.isFinal(field.getModifiers()));
  }
}

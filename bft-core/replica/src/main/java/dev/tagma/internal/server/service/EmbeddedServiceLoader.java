package dev.tagma.internal.server.service;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.loader.JarChecks;
import dev.tagma.internal.loader.ServiceJar;
import java.io.IOException;
import java.lang.reflect.Modifier;
import java.nio.file.Path;
import java.util.stream.Stream;

/**
 * Checks a service object that an embedding application supplies against the jar that the
 * configuration pins, and decides which instance the replica runs.
 */
final class EmbeddedServiceLoader {
  private static final String ADVICE = "; call TagmaReplica.start(folder), which runs the jar";

  private EmbeddedServiceLoader() {}

  /**
   * Returns the service to run, or throws if the supplied service's code differs from the pinned
   * jar's. If the execution rules meter the jar, the result is a new instance from the jar, since
   * an unmetered replica would give different results than its peers. Otherwise it is the supplied
   * object.
   */
  static Service checkAndLoad(Service supplied, ServiceSpec spec, ExecutionRules rules, Path jar) {
    Class<?> type = supplied.getClass();
    requireSameCode(type, spec, jar);
    if (!rules.isolatesService()) {
      return supplied;
    }
    ConfigException.require(
        isUnconfigurable(type),
        "from execution version 2 on, a replica makes its own " + spec.name()
            + " from the pinned jar, which would lose what the application has passed to a"
            + " constructor or put in a field that is not final" + ADVICE);
    return ServiceFactory.load(spec, rules, jar);
  }

  private static void requireSameCode(Class<?> type, ServiceSpec spec, Path jar) {
    ConfigException.require(
        type.getName().equals(spec.name()),
        "the application's service is a " + type.getName() + ", but " + ClusterFile.NAME + " pins "
            + spec.name() + " in " + jar + ADVICE);
    ServiceFactory.requirePinned(spec, jar);
    try (ServiceJar pinned = new ServiceJar(jar)) {
      JarChecks.firstDifference(pinned, spec.name(), type.getClassLoader()).ifPresent(name -> {
        throw new ConfigException("the application's class " + name + " differs from the one in "
            + jar + ", which " + ClusterFile.NAME + " pins" + ADVICE);
      });
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  /**
   * Returns whether a class has no constructor with parameters, and only final fields. An instance
   * of such a class is taken to hold no configuration, so that a new instance can replace the
   * supplied one. This does not detect a change to an object that a final field refers to, such as
   * a map.
   */
  private static boolean isUnconfigurable(Class<?> type) {
    return Stream.of(type.getDeclaredConstructors()).allMatch(each -> each.getParameterCount() == 0)
        && Stream.<Class<?>>iterate(type, each -> each != Object.class, Class::getSuperclass)
            .flatMap(each -> Stream.of(each.getDeclaredFields()))
            .allMatch(field -> field.isSynthetic() || Modifier.isFinal(field.getModifiers()));
  }
}

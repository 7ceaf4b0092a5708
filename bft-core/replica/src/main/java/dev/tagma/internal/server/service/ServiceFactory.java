package dev.tagma.internal.server.service;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tagma.Service;
import dev.tagma.internal.cluster.ClusterFile;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ServiceSpec;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.loader.IsolatedService;
import dev.tagma.internal.loader.JarChecks;
import dev.tagma.internal.loader.MeteredCopies;
import dev.tagma.internal.loader.ServiceClassLoader;
import dev.tagma.internal.loader.ServiceJar;
import dev.tagma.internal.server.folder.ReplicaFolder;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;

/**
 * Instantiates the service that a cluster's configuration names, from a jar or from the class path.
 */
public final class ServiceFactory {
  /**
   * The resource folder in which built-in services are registered. Each service's module has a file
   * here that is named after the service, and holds the name of its class.
   */
  private static final String BUILT_IN_RESOURCES = "META-INF/tagma/services/";

  /** The class name of each built-in service that is on the class path, by the service's name. */
  private static final Map<String, String> BUILT_IN_CLASSES = findBuiltInClasses();

  private static final String ON_CLASS_PATH = "on the class path; name its jar with --service-jar";

  private ServiceFactory() {}

  /**
   * Instantiates a service. The jar is read only if the spec pins one, and must then have the
   * pinned hash. If the execution rules call for it, a service from a jar is metered and isolated,
   * so that it sees only the JDK and Tagma's public API. A class on the class path never is,
   * because nothing pins its code.
   */
  public static Service load(ServiceSpec spec, ExecutionRules rules, Path jar) {
    ClassLoader platform = ServiceFactory.class.getClassLoader();
    if (spec.jar().isEmpty()) {
      return create(className(spec.name()), platform, ON_CLASS_PATH);
    }
    requirePinned(spec, jar);
    try {
      if (!rules.isolatesService()) {
        return create(
            spec.name(),
            new URLClassLoader(new URL[] {jar.toUri().toURL()}, platform),
            "in " + jar);
      }
      ServiceClassLoader loader = new ServiceClassLoader(new ServiceJar(jar), spec.name());
      return new IsolatedService(
          loader, loader.runAsContextLoader(() -> create(spec.name(), loader, "in " + jar)));
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  /**
   * Returns a metered copy of a test's service. Returns the service itself if it is built in, or
   * cannot be copied.
   */
  public static Service meteredForTest(Service service) {
    return BUILT_IN_CLASSES.containsValue(service.getClass().getName())
        ? service
        : MeteredCopies.of(service);
  }

  /**
   * Returns the spec of a service, after loading the service once. A service that cannot be loaded
   * thus fails the operator's command, and not the replicas when they start.
   */
  public static ServiceSpec check(String name, Optional<Path> jar, ExecutionRules rules) {
    ConfigException.require(
        jar.isEmpty() || !ServiceSpec.BUILT_IN.contains(name),
        "a service jar needs the name of the service's class in it: --service CLASS");
    ServiceSpec spec = new ServiceSpec(name, jar.map(ServiceSpec::hashOf));
    Path file = jar.orElse(Path.of(ReplicaFolder.SERVICE_JAR));
    inspect(spec, rules, file);
    load(spec, rules, file);
    return spec;
  }

  /**
   * Throws if a jar's class files show that some calls would fail under the execution rules. This
   * check is made only before the replicas agree on a jar. Afterwards, a replica must run the jar
   * as it is.
   */
  static void inspect(ServiceSpec spec, ExecutionRules rules, Path jar) {
    if (spec.jar().isPresent() && rules.isolatesService()) {
      try (ServiceJar classes = new ServiceJar(jar)) {
        JarChecks.requireIsolable(classes, spec.name());
      } catch (IOException e) {
        throw ConfigException.unreadable(jar, e);
      } catch (UncheckedIOException e) {
        throw ConfigException.unreadable(jar, requireNonNull(e.getCause()));
      } catch (LinkageError e) {
        throw unloadable(spec.name(), e);
      }
    }
  }

  /**
   * Throws unless the file of a service's class exists. This must come before any attempt to load a
   * name that another party has chosen, because the JDK's class loaders keep each name that they
   * are asked for, even if they find no such class.
   */
  static void requireClassFile(ServiceSpec spec, Path jar) {
    String name = className(spec.name());
    if (isOnClassPath(name)) {
      return;
    }
    if (spec.jar().isEmpty()) {
      throw notFound(name, ON_CLASS_PATH);
    }
    try (ServiceJar classes = new ServiceJar(jar)) {
      if (classes.locate(name).isEmpty()) {
        throw notFound(name, "in " + jar);
      }
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  /** Looks for a class's file. It avoids {@link ClassLoader#getResource}, which keeps names too. */
  private static boolean isOnClassPath(String name) {
    for (ClassLoader loader = ServiceFactory.class.getClassLoader();
        loader != null;
        loader = loader.getParent()) {
      try (InputStream file =
          loader.getUnnamedModule().getResourceAsStream(name.replace('.', '/') + ".class")) {
        if (file != null) {
          return true;
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return false;
  }

  private static ConfigException notFound(String name, String where) {
    return new ConfigException("the service '%s' is not a built-in one (%s), nor a class %s"
        .formatted(name, String.join(", ", ServiceSpec.BUILT_IN), where));
  }

  /** Throws unless a jar has the hash that a spec pins. */
  static void requirePinned(ServiceSpec spec, Path jar) {
    ConfigException.require(
        spec.jar().equals(Optional.of(ServiceSpec.hashOf(jar))),
        jar + " is not the jar that " + ClusterFile.NAME
            + " names; all replicas must run the same one");
  }

  private static String className(String name) {
    if (!ServiceSpec.BUILT_IN.contains(name)) {
      return name;
    }
    String className = BUILT_IN_CLASSES.get(name);
    if (className == null) {
      throw new ConfigException("the built-in service '" + name + "' is not on the class path");
    }
    return className;
  }

  private static Map<String, String> findBuiltInClasses() {
    Map<String, String> classes = new HashMap<>();
    for (String name : ServiceSpec.BUILT_IN) {
      try (InputStream in =
          ServiceFactory.class.getClassLoader().getResourceAsStream(BUILT_IN_RESOURCES + name)) {
        if (in != null) {
          classes.put(name, new String(in.readAllBytes(), UTF_8).strip());
        }
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return Map.copyOf(classes);
  }

  private static Service create(String name, ClassLoader loader, String where) {
    try {
      Class<?> type = Class.forName(name, false, loader);
      if (!Service.class.isAssignableFrom(type)) {
        throw new ConfigException(
            "the class " + name + " does not implement " + Service.class.getName());
      }
      return type.asSubclass(Service.class).getConstructor().newInstance();
    } catch (ClassNotFoundException e) {
      throw notFound(name, where);
    } catch (InvocationTargetException e) {
      throw new ConfigException("the constructor of " + name + " threw: " + Text.reason(e), e);
    } catch (ReflectiveOperationException e) {
      throw new ConfigException(
          "the class " + name
              + " must be public and not abstract, with a public constructor that takes no arguments",
          e);
    } catch (LinkageError e) {
      throw unloadable(name, e);
    }
  }

  private static ConfigException unloadable(String name, LinkageError e) {
    return new ConfigException(
        "the class " + name + " cannot be loaded: " + Text.printable(e.toString()), e);
  }
}

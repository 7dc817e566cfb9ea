<?php
// A page of a shop, for php-fpm.
use Symfony\Component\{EventDispatcher, HttpFoundation, HttpKernel, Routing};

foreach (["Twig", "Symfony/Component/HttpKernel", "Symfony/Component/Routing"] as $part)
    require "/usr/share/php/$part/autoload.php";

function show()
{
    $twig = new Twig\Environment(new Twig\Loader\ArrayLoader(["page" =>
        "{% for item in items %}<li>{{ item.name|upper }}: {{ item.price|number_format(2) }}{% endfor %}"]));
    $items = array_map(fn($number) => ["name" => "item $number", "price" => $number * 1.5], range(1, 3000));
    return new HttpFoundation\Response($twig->render("page", ["items" => $items]));
}

$routes = new Routing\RouteCollection();
$routes->add("show", new Routing\Route("/", ["_controller" => "show"]));
$events = new EventDispatcher\EventDispatcher();
$events->addSubscriber(new HttpKernel\EventListener\RouterListener(
    new Routing\Matcher\UrlMatcher($routes, new Routing\RequestContext()), new HttpFoundation\RequestStack()));
$kernel = new HttpKernel\HttpKernel($events, new HttpKernel\Controller\ControllerResolver());
$kernel->handle(HttpFoundation\Request::createFromGlobals())->send();

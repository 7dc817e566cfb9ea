<?php
// Splits its time 75:25 under route, checkout and totals. Usage: cart.php MODE SECONDS
namespace App;

class Cart
{
    public function prices($sum)
    {
        for ($i = 0; $i < 75000; $i++) $sum = ($sum * 31 + $i) % 65521;
        return $sum;
    }

    public function taxes($sum)
    {
        for ($i = 0; $i < 25000; $i++) $sum = ($sum * 31 + $i) % 65521;
        return $sum;
    }

    public function totals()
    {
        $sum = $this->prices(1); // the heavy call
        return $this->taxes($sum);
    }

    public static function checkout()
    {
        return (new Cart())->totals();
    }
}

function route()
{
    return Cart::checkout();
}

function split($seconds)
{
    for ($end = microtime(true) + $seconds; microtime(true) < $end;) route();
}

function through_c($seconds)
{
    array_map(function ($each) { split($each); }, [$seconds]);
}

function descend($seconds, $depth = 200)
{
    $depth > 1 ? descend($seconds, $depth - 1) : split($seconds);
}

function generate($seconds)
{
    yield split($seconds);
}

function delegate($seconds)
{
    yield from generate($seconds);
}

function coroutine($seconds)
{
    (new \Fiber(fn() => delegate($seconds)->current()))->start();
}

// Each file's code is freed once it has run, and the next takes its place.
function churn($seconds)
{
    $cart = new Cart();
    for ($number = 1000, $end = microtime(true) + $seconds; microtime(true) < $end; $number++) {
        foreach (["prices", "taxes"] as $callee) {
            $path = "calls_{$callee[0]}_$number.php";
            file_put_contents($path, "<?php for (\$n = 0; \$n < 5; \$n++) \$cart->$callee(1);");
            include $path;
            unlink($path);
        }
    }
}

function asleep($seconds)
{
    sleep($seconds);
}

("App\\" . ($argv[1] ?? "split"))($argv[2] ?? 0.02);

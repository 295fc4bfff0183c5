use faer::Par;
use sinkbridge_golden::{cases, matrix};
use sinkbridge_riccati::{GeneralMap, RiccatiMap};

#[test]
fn riccati_map_matches_high_precision_values() {
    for case in cases("riccati") {
        let map = RiccatiMap::new(matrix(&case.input["varpi"]).as_ref(), Par::Seq).unwrap();
        case.check_matrix(map.fixed_point().as_ref(), &case.output["fixed_point"]);
        case.check(&[map.rate()], &case.output["rate"]);

        let orbit = map.orbit(matrix(&case.input["v0"]).as_ref()).unwrap();
        for want in case.output["iterates"].as_array().unwrap() {
            let steps = want["n"].as_u64().unwrap();
            case.check_matrix(orbit.iterate(steps).unwrap().as_ref(), &want["v"]);
            case.check_matrix(orbit.product(steps).unwrap().as_ref(), &want["product"]);
        }
    }
}

#[test]
fn general_map_matches_high_precision_values() {
    for case in cases("dare") {
        let [a, s, r, start] = ["a", "s", "r", "p0"].map(|name| matrix(&case.input[name]));
        let map = GeneralMap::new(a.as_ref(), s.as_ref(), r.as_ref(), Par::Seq).unwrap();
        let form = map.floquet_form().unwrap();
        case.check_matrix(form.fixed_point(), &case.output["fixed_point"]);
        case.check_matrix(form.closed_loop(), &case.output["closed_loop"]);

        for want in case.output["iterates"].as_array().unwrap() {
            let (start, steps) = (start.as_ref(), want["n"].as_u64().unwrap());
            for (name, got) in [
                ("p", map.iterate(start, steps)),
                ("p", form.deviation(start, steps).map(|gap| gap + form.fixed_point())),
                ("product", map.power(steps).unwrap().closed_loop(start)),
                ("product", map.product(start, steps)),
            ] {
                case.check_matrix(got.unwrap().as_ref(), &want[name]);
            }
        }
    }
}
